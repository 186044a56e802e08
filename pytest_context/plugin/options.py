"""Options, markers and start-up."""

import argparse

import pytest

from pytest_context import extensions, hooks
from pytest_context.analysis.budget.measure_table import MEASURES
from pytest_context.plugin.collection import COLLECTED
from pytest_context.plugin.run import RUN, Run

_MODES = ("auto", "replay", "record", "rerecord", "live")
_MARKERS = (
    f"token_budget({'=, '.join(MEASURES)}=, window=): token limits on this test's model calls",
    "sweep(lengths=, seed=, repeats=1, max_repeats=, concurrency=1, unit='documents', filler=, "
    "task=, deterministic=False, max_calls=500): the experiment that the sweep fixture runs",
    "context: added to every test that uses pytest-context",
)


class _NotGiven(str):
    """An option's default, which an ini key overrides. The same value, if typed, overrides that."""


def pytest_addhooks(pluginmanager: pytest.PytestPluginManager) -> None:
    pluginmanager.add_hookspecs(hooks)


def pytest_addoption(parser: pytest.Parser) -> None:
    add = parser.getgroup("context", "context budgets of LLM agents").addoption
    add(
        "--context-mode",
        choices=_MODES,
        default=_NotGiven("auto"),
        help="auto: replay where there is a recording (default). replay: never reach a provider. "
        "record: run live and save, keeping trials that still replay. rerecord, live: run "
        "everything live, and save it or not",
    )
    add(
        "--context-plan",
        action="store_true",
        help="print what --context-mode=record would spend. Calls no provider, writes nothing and "
        "judges nothing",
    )
    add(
        "--context-all",
        action="store_true",
        help="record, replay and hold to a baseline every test that calls a model",
    )
    add(
        "--context-model",
        metavar="MODEL",
        help="the context_model fixture, and the key of recordings and baselines",
    )
    add(
        "--context-update",
        choices=("new", "better", "all"),
        help="new: write missing baselines, and upgrade old ones that pass. better: only lower "
        "the figures that have fallen. all: as new, and accept changes",
    )
    add(
        "--context-max-tokens",
        type=_token_count,
        metavar="N",
        help="stop the run once its live calls have spent N tokens",
    )
    add("--context-strict", action="store_true", help="fail stale and inconclusive results")
    add(
        "--context-allow-stale",
        action="store_true",
        help="let token gates alone judge a stale recording",
    )
    add("--context-report", action="store_true", help="show budgets, curves and workers")
    for kind, name in (("json", "JSON"), ("markdown", "Markdown"), ("html", "one HTML page")):
        add(f"--context-{kind}", metavar="PATH", help=f"write the results as {name}")
    parser.addini("context_mode", "the default for --context-mode", default="auto")
    parser.addini("context_all", "always run with --context-all", type="bool", default=False)
    parser.addini("context_model", "the default for --context-model")
    parser.addini(
        "context_store_text",
        "keep system prompts and tool definitions in baselines, and not only their hashes",
        type="bool",
        default=True,
    )
    parser.addini(
        "context_prices",
        "dollars a million tokens, a model to a line: my-model input=3 output=15",
        type="linelist",
    )
    parser.addini(
        "context_counter", "estimate, anthropic or ctok", default=extensions.DEFAULT_COUNTER
    )


def _token_count(text: str) -> int:
    digits = text.replace("_", "").replace(",", "")
    if not digits.isdecimal():
        raise argparse.ArgumentTypeError(f"{text!r} is not a whole number of tokens")
    return int(digits)


def chosen_mode(config: pytest.Config, options: argparse.Namespace) -> str:
    """The one that the tests run in. A plan replays, whichever mode it forecasts."""
    option = options.context_mode
    mode: str = config.getini("context_mode") if isinstance(option, _NotGiven) else option
    if mode not in _MODES:
        raise pytest.UsageError(f"context_mode is {mode!r}: it must be one of {', '.join(_MODES)}")
    return "replay" if options.context_plan else mode


# First, so that a conftest.py which reads the option finds the mode that applies.
@pytest.hookimpl(tryfirst=True)
def pytest_configure(config: pytest.Config) -> None:
    typed = config.option.context_mode
    config.option.context_mode = chosen_mode(config, config.option)
    for marker in _MARKERS:
        config.addinivalue_line("markers", marker)
    if config.option.context_strict and config.option.context_allow_stale:
        raise pytest.UsageError("--context-strict and --context-allow-stale contradict each other")
    if config.option.context_update:
        config.stash[COLLECTED] = {}
    run = config.stash[RUN] = Run(config)
    config.pluginmanager.register(run, "context-run")
    if run.is_planning:
        from pytest_context.plugin.plan import Planner

        planner = Planner(run, typed if typed in ("rerecord", "live") else "record")
        config.pluginmanager.register(planner, "context-plan")
    extensions.providers.append(run.extensions)
    config.add_cleanup(lambda: extensions.providers.remove(run.extensions))
