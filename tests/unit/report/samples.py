"""Made-up results for the renderers. No figure here is a measurement."""


def turn(history=100, tool_results=0, *, system=300, tools=600, **fields):
    return {
        "context": system + tools + history + tool_results,
        "system": system,
        "tools": tools,
        "history": history,
        "tool_results": tool_results,
        "output_tokens": 50,
        "source": "reported",
        "upper_bound": False,
    } | fields


def window(name="agent", turns=None, **fields):
    turns = turns or [turn(100 + 150 * i, 1_200 * i) for i in range(5)]
    return {
        "name": name,
        "parent": None,
        "peak": max(t["context"] for t in turns),
        "fixed": max(t["system"] + t["tools"] for t in turns),
        "inferred": 0,
        "growth_per_turn": 1_350.0,
        "spent": sum(t["context"] + t["output_tokens"] for t in turns),
        "turns": turns,
    } | fields


def content(tool="read", times=1, **fields):
    found = {"window": "agent", "tool": tool, "excerpt": '"The fleet left..."', "tokens": 1_200}
    return found | {"times": times} | fields


def diagnosis(**fields):
    return {
        "tools": [
            {"name": "search", "tokens": 140, "calls": 2},
            {"name": "write_section", "tokens": 90, "calls": 0},
            {"name": "read", "tokens": 70, "calls": 4},
        ],
        "hidden_tool_prompt": 300,
        "largest_results": [content()],
        "duplicates": [content(times=2)],
        "repeated_calls": [content("search", 3, tokens=12, excerpt='{"query": "crew"}')],
        "compactions": [{"window": "agent", "turn": 4, "before": 9_000, "after": 2_000}],
        "cache_read_share": 0.42,
        "dominant": {
            "part": "tool_results",
            "share": 0.89,
            "failure_mode": "distraction, poisoning",
            "lever": "compress them",
        },
        "dollars": 0.0612,
    } | fields


def budget(windows=None, **fields):
    windows = windows or [window()]
    turns = [t for w in windows for t in w["turns"]]
    return {
        "calls": len(turns),
        "peak": max(t["context"] for t in turns),
        "input_tokens": sum(t["context"] for t in turns),
        "output_tokens": sum(t["output_tokens"] for t in turns),
        "source": "reported",
        "counter": "estimate",
        "windows": windows,
        "diagnosis": diagnosis(),
    } | fields


def point(length, score, **fields):
    return {
        "length": length,
        "score": score,
        "scores": [] if score is None else [score] * 4,
        "standard_error": None if score is None else 0.08,
        "trials": 4,
        "overflows": 0,
        "tokens": 8_000 + 1_000 * length,
        "worker_tokens": None,
        "peak": 1_000 + 200 * length,
        "seconds": 2.5,
    } | fields


def curve(name="monolith", scores=(0.9, 0.85, 0.6, 0.2), **fields):
    return {
        "name": name,
        "unit": "documents",
        "filler": "corpus",
        "seed": 42,
        "source": "reported",
        "points": [point(*pair) for pair in zip((0, 10, 25, 50), scores, strict=True)],
        "elbow": {"last_good": 10, "first_bad": 25, "summary": "between 10 and 25 documents"},
    } | fields


VERDICT = ["It is better from 25 on.", "It costs three times the tokens.", "It does not pay at 0."]


def comparison(reference="monolith", candidate="orchestrated", **fields):
    better = curve(candidate, (0.88, 0.9, 0.85, 0.8))
    better["elbow"] = {"last_good": 50, "first_bad": None, "summary": "none through 50"}
    for p in better["points"]:
        p.update(tokens=p["tokens"] * 3, worker_tokens=p["tokens"] * 2, seconds=3.75)
    gains = [
        {"length": n, "gain": g, "within_noise": g < 0.1, "cost_ratio": 3.0, "latency_ratio": 1.5}
        for n, g in [(0, -0.02), (10, 0.05), (25, 0.25), (50, 0.6)]
    ]
    return {
        "reference": curve(reference),
        "candidate": better,
        "gains": gains,
        "pays_from": 25,
        "not_worth_it": [0, 10],
        "verdict": VERDICT,
    } | fields


def curve_over(cases, metrics=(), lengths=(0, 10, 25, 50)):
    """`cases` and `metrics` give scores by name. Every trial that is not full was dropped."""
    over = curve(points=[point(length, 0.5, failures={"dropped": 2}) for length in lengths])
    over["cases"] = [
        {
            "name": name,
            "scores": row,
            "failures": [None if s in (1, None) else "dropped" for s in row],
        }
        for name, row in cases.items()
    ]
    return over | {"metrics": [{"name": n, "scores": row} for n, row in dict(metrics).items()]}


def worker(name, crossing=400, leaked=0):
    figures = {"inside": 8_000, "spent": 21_000, "tool_calls": 5}
    return {"name": name, "crossing": crossing, "leaked": leaked} | figures


def orchestration(workers=None, **fields):
    return {
        "orchestrator": "lead",
        "orchestrator_peak": 3_100,
        "orchestrator_spent": 7_400,
        "source": "reported",
        "workers": workers or [worker("route"), worker("crew", 6_500, 6_000)],
    } | fields


def check(outcome="passed", headline="peak context 6,400 tokens, limit 9,000", **fields):
    named = {"name": "assert_within", "outcome": outcome, "headline": headline}
    return named | {"detail": "", "changes": []} | fields


def footprint(**fields):
    return {
        "window": "agent",
        "windows": 1,
        "model": "sonnet",
        "model_window": 200_000,
        "peak": 85_000,
        "upper_bound": False,
        "fixed": 900,
        "fixed_is_inferred": False,
        "growth_per_turn": 4_400.0,
        "fullest": None,
        "sources": ["reported"],
        "input_tokens": 800_000,
        "cache_read": 720_000,
        "cache_sources": ["simulated"],
        "dollars": 0.6,
    } | fields


def spend(tokens, old_tokens=None, price=1e-5, **fields):
    """`price` is that of one token."""
    dollars, old_dollars = (price and n and n * price for n in (tokens, old_tokens))
    known = {"tokens": tokens, "old_tokens": old_tokens}
    return known | {"dollars": dollars, "old_dollars": old_dollars} | fields


def case(nodeid="test_agent.py::test_budget", **fields):
    return {
        "nodeid": nodeid,
        "outcome": "passed",
        "origins": ["replayed"],
        "live_tokens": 0,
        "checks": [],
        "warnings": [],
        "budget": None,
        "curves": [],
        "comparisons": [],
        "shrinks": [],
        "orchestrations": [],
    } | fields


def run(*tests, **fields):
    return {
        "format": "pytest-context-result",
        "version": 1,
        "model": "scripted",
        "mode": "replay",
        "live_tokens": 0,
        "tests": list(tests),
    } | fields


def full_run():
    """One of everything."""
    regression = check(
        "failed",
        "tools grew 1,210 -> 9,480: 26 new, the largest `create_pull_request` (610)",
        name="assert_no_regression",
        detail="figure   old    new\ntools  1,210  9,480",
        changes=[
            {"figure": "tools", "old": 1_210, "new": 9_480},
            {"figure": "system", "old": 300, "new": 300},
        ],
    )
    shrink = {
        "name": "monolith",
        "length": 50,
        "documents": ["doc-7", "doc-19"],
        "trials": 14,
        "summary": "2 documents still push the score below 0.5",
    }
    measured = spend(18_750, footprint=footprint())
    over = curve_over({"q1": [1, 1, 0.5, 0], "q2": [1] * 4}, {"right": [1, 1, 0.75, 0.5]})
    return run(
        case("test_agent.py::test_a_comparison", comparisons=[comparison()]),
        case("test_agent.py::test_budget", budget=budget(), checks=[check()], spend=measured),
        case("test_agent.py::test_curve", curves=[over], shrinks=[shrink], warnings=["stale"]),
        case("test_agent.py::test_gate", outcome="failed", checks=[regression]),
        case("test_agent.py::test_workers", orchestrations=[orchestration()]),
    )


def renamed(data, name):
    """`data` with `name` added to every text that a user can choose."""
    ours = {"format", "outcome", "source", "origins", "dollars", "mode", "unit", "failures"}
    ours |= {"sources", "cache_sources"}
    if isinstance(data, dict):
        return {k: v if k in ours else renamed(v, name) for k, v in data.items()}
    if isinstance(data, list):
        return [renamed(item, name) for item in data]
    return name + data + name if isinstance(data, str) else data
