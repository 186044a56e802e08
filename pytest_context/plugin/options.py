"""Options, markers and start-up."""

import argparse

import pytest

from pytest_context import extensions, hooks
from pytest_context.plugin.collection import COLLECTED
from pytest_context.plugin.run import RUN, Run

_MODES = ("auto", "replay", "record", "rerecord", "live")
_MARKERS = (
    "token_budget({limits}window=): token limits on this test's model calls",
    "sweep(lengths=, seed=, repeats=1, max_repeats=, concurrency=1, unit='documents', filler=, "
    "task=, deterministic=False, max_calls=500): settings for the sweep fixture",
    "context: added automatically to every test that uses pytest-context, for use with -m",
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
        help="where model replies come from. auto (default): replay a test that has a recording, "
        "and run the others live. replay: never call a provider. record: run live and save, but "
        "keep a sweep's trials that still replay. rerecord: run everything live and save it. "
        "live: run everything live and save nothing",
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
        help="gate every test that calls a model, with no edit to it: record or replay its calls, "
        "and compare them with its baseline",
    )
    add(
        "--context-model",
        metavar="MODEL",
        help="the value of the context_model fixture. "
        "Each model has its own recordings and baselines",
    )
    add(
        "--context-update",
        choices=("new", "better", "all"),
        help="write baselines. new: write missing ones, and upgrade those in an old format that "
        "pass. better: lower the figures that have fallen, and never raise one. all: like new, "
        "and also accept every change",
    )
    add(
        "--context-max-tokens",
        type=_token_count,
        metavar="N",
        help="stop the run once its live calls have spent N tokens",
    )
    add(
        "--context-strict",
        action="store_true",
        help="fail a test whose recording is stale or whose result is inconclusive, "
        "instead of warning",
    )
    add(
        "--context-allow-stale",
        action="store_true",
        help="when a recording is stale, skip the checks that need fresh replies instead of "
        "failing. Tokens are still checked",
    )
    add(
        "--context-report",
        action="store_true",
        help="print a report of token budgets, quality curves and workers",
    )
    for kind, name in (("json", "JSON"), ("markdown", "Markdown"), ("html", "one HTML page")):
        add(f"--context-{kind}", metavar="PATH", help=f"write the results as {name}")
    parser.addini("context_mode", "the default for --context-mode", default="auto")
    parser.addini("context_all", "always run with --context-all", type="bool", default=False)
    parser.addini("context_model", "the default for --context-model")
    parser.addini(
        "context_store_text",
        "keep the text of system prompts and tool definitions in baselines (default). If false, "
        "keep only their hashes and sizes",
        type="bool",
        default=True,
    )
    parser.addini(
        "context_prices",
        "prices in dollars per million tokens, one model per line: my-model input=3 output=15",
        type="linelist",
    )
    parser.addini(
        "context_counter",
        "how to count tokens that no provider reported: estimate (default), anthropic or ctok",
        default=extensions.DEFAULT_COUNTER,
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


def _register_markers(config: pytest.Config) -> None:
    limits = ""
    # Only --markers shows the keywords, so no other run pays for the import.
    if config.option.markers:
        from pytest_context.analysis.budget.measure_table import MEASURES

        limits = "".join(f"{name}=, " for name in MEASURES)
    for marker in _MARKERS:
        config.addinivalue_line("markers", marker.format(limits=limits))


# First, so that a conftest.py which reads the option finds the mode that applies.
@pytest.hookimpl(tryfirst=True)
def pytest_configure(config: pytest.Config) -> None:
    typed = config.option.context_mode
    config.option.context_mode = chosen_mode(config, config.option)
    _register_markers(config)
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
