"""The shape of a run's result: JSON data that travels on test reports and feeds every report."""

from __future__ import annotations

from typing import Literal, NotRequired, TypeAlias, TypedDict

RESULT_VERSION = 1

Outcome: TypeAlias = Literal["passed", "failed", "inconclusive", "not judged"]
UNDECIDED = ("inconclusive", "not judged")
Failure: TypeAlias = Literal[
    "overflow", "cut off", "repeating", "not retrieved", "dropped", "ignored", "unknown"
]
CacheSource: TypeAlias = Literal["reported", "simulated"]


class ChangeData(TypedDict):
    figure: str
    old: float | None
    new: float | None
    # True if the figure moved further than its check allows.
    over: NotRequired[bool]


class CheckData(TypedDict):
    name: str
    outcome: Outcome
    headline: str
    detail: str
    changes: list[ChangeData]
    # For a regression: what changed, without its figures. It is equal in all the tests that one
    # change fails.
    cause: NotRequired[str]


class FullestData(TypedDict):
    window: str
    model: str
    share: float


class FootprintData(TypedDict):
    """What the table of all tests shows of one run, or of a sweep's trials."""

    # The window with the largest peak, out of `windows`. The figures down to `growth_per_turn` are
    # for that window alone.
    window: str
    windows: int
    model: str
    # The most tokens that the model reads, and None where that is not known.
    model_window: int | None
    peak: int
    upper_bound: bool
    # None where the request was not seen. An inferred one is an upper bound.
    fixed: int | None
    fixed_is_inferred: bool
    # None for a window of one turn.
    growth_per_turn: float | None
    # The window that fills the most of its own model's, where any model's is known.
    fullest: FullestData | None
    # From here on, the figures are for all the calls.
    sources: list[str]
    input_tokens: int
    # It means nothing where `cache_sources` is empty.
    cache_read: int
    cache_sources: list[CacheSource]
    dollars: float | None


class SpendData(TypedDict):
    """All of one test's calls, its trials' included. Dollars are None where a price is unknown."""

    tokens: int
    dollars: float | None
    # By its baselines, and None if it was compared with none.
    old_tokens: int | None
    old_dollars: float | None
    footprint: NotRequired[FootprintData]


class TurnData(TypedDict):
    context: int
    system: int
    tools: int
    history: int
    tool_results: int
    output_tokens: int
    source: str
    upper_bound: bool


class WindowData(TypedDict):
    name: str
    parent: str | None
    peak: int
    fixed: int
    # The share of the system part that stands for what a transcript leaves out.
    inferred: int
    growth_per_turn: float
    spent: int
    turns: list[TurnData]


class ToolCostData(TypedDict):
    name: str
    tokens: int
    calls: int


class ContentData(TypedDict):
    """A large result, a repeated text or a repeated tool call. `tokens` is for one copy."""

    window: str
    tool: str
    # Empty with `context_store_text = false`.
    excerpt: str
    tokens: int
    times: int
    # The call that a result answers, or the repeated call itself, as `read(id="doc-76")`.
    call: NotRequired[str]


class CompactionData(TypedDict):
    window: str
    turn: int
    before: int
    after: int


class DominantData(TypedDict):
    part: str
    share: float
    failure_mode: str
    lever: str


class DiagnosisData(TypedDict):
    # Every tool offered, dearest first. One with no calls was never used.
    tools: list[ToolCostData]
    hidden_tool_prompt: int
    largest_results: list[ContentData]
    duplicates: list[ContentData]
    repeated_calls: list[ContentData]
    compactions: list[CompactionData]
    # As the provider reported it, and as simulated from a cold cache.
    cache_read_share: float | None
    cache_share: NotRequired[float]
    # Where `cache_share` comes from: a transcript cannot be simulated, and keeps what was reported.
    cache_sources: NotRequired[list[CacheSource]]
    dominant: DominantData | None
    # None without the `prices` extra.
    dollars: float | Literal["unknown"] | None
    # `dollars` is what the reported usage was billed at. This is `Trace.cost`, from a cold cache.
    cost: NotRequired[float | None]


class BudgetData(TypedDict):
    calls: int
    peak: int
    input_tokens: int
    output_tokens: int
    source: str | None
    counter: str
    windows: list[WindowData]
    diagnosis: DiagnosisData


class PointData(TypedDict):
    length: int
    # `score` is None, and `scores` empty, where a trial was projected.
    score: float | None
    scores: list[float]
    standard_error: float | None
    trials: int
    overflows: int
    # Summed over the trials, and None where nothing was measured.
    tokens: int | None
    worker_tokens: int | None
    peak: int | None
    seconds: float
    # Summed over the trials, and None where a price is unknown.
    dollars: NotRequired[float | None]
    # How many trials have each `Failure`. It is left out where a trial was projected.
    failures: NotRequired[dict[str, int]]


class ScoresData(TypedDict):
    """One case or one metric. Each list has an entry for each of the curve's points."""

    name: str
    # The mean, and None where a trial was projected.
    scores: list[float | None]
    # For a case: its commonest `Failure`.
    failures: NotRequired[list[str | None]]


class ElbowData(TypedDict):
    last_good: int | None
    first_bad: int | None
    # The finding in words, with its uncertainty.
    summary: str


class CurveData(TypedDict):
    name: str
    unit: str
    filler: str
    seed: int | None
    source: str | None
    points: list[PointData]
    elbow: ElbowData | None
    cases: NotRequired[list[ScoresData]]
    metrics: NotRequired[list[ScoresData]]
    footprint: NotRequired[FootprintData]


class GainData(TypedDict):
    length: int
    gain: float | None
    within_noise: bool
    cost_ratio: float | None
    latency_ratio: float | None
    dollar_ratio: NotRequired[float | None]


class ComparisonData(TypedDict):
    reference: CurveData
    candidate: CurveData
    gains: list[GainData]
    pays_from: int | None
    not_worth_it: list[int]
    # Three sentences: how much better, at what cost, and where it does not pay.
    verdict: list[str]


class ShrinkData(TypedDict):
    name: str
    length: int
    documents: list[str]
    trials: int
    summary: str


class WorkerData(TypedDict):
    name: str
    inside: int
    spent: int
    crossing: int
    leaked: int
    tool_calls: int


class OrchestrationData(TypedDict):
    orchestrator: str | None
    orchestrator_peak: int
    orchestrator_spent: int
    source: str | None
    workers: list[WorkerData]
    footprint: NotRequired[FootprintData]


class TestData(TypedDict):
    nodeid: str
    # pytest's verdict on the test. A failed check in a passed test was expected to fail.
    outcome: str
    # Where the replies came from: "live", "in-process", "replayed", "scripted", "transcript" or
    # "declared".
    origins: list[str]
    live_tokens: int
    checks: list[CheckData]
    warnings: list[str]
    budget: BudgetData | None
    curves: list[CurveData]
    comparisons: list[ComparisonData]
    shrinks: list[ShrinkData]
    orchestrations: list[OrchestrationData]
    spend: NotRequired[SpendData]
    # Of each shared run that it uses, by the run's folder. Other tests may list the same run.
    shared_spend: NotRequired[dict[str, SpendData]]


class RunData(TypedDict):
    format: Literal["pytest-context-result"]
    version: int
    model: str
    mode: str
    live_tokens: int
    # In order of node id, so that the result is the same however the tests were distributed.
    tests: list[TestData]
