"""The pytest plugin. pytest imports this on every run, so all the rest loads on first use.

1. `options` starts the `run`. `collection` finds the tests that use us and checks their `markers`,
   and `keyless` lets them be imported with no key.
2. `lifecycle` gives each such test an `observed_test`. Its `observed_calls` are recorded or
   replayed, and make a `combined_trace` with any loaded transcripts.
3. `fixtures` hands out `budget`, `systems` and the sweep; `proxy` is a fixture of its own. Their
   checks go to a `whole_run` log, which has the test's `baselines` and their `predecessors`.
4. `reporting` prints and writes the results.

The calls of `shared_fixtures` make `shared_runs`, and `fixture_log` knows which tests use each.
`plan` and `plan_guards` serve `--context-plan`, and `listing` serves `pytest-context prune`.
"""

from pytest_context.plugin.collection import pytest_ignore_collect, pytest_make_collect_report
from pytest_context.plugin.fixtures import (
    context_model,
    observe_context,
    orchestrated_system,
    sweep,
    token_budget,
)
from pytest_context.plugin.keyless import (
    pytest_collect_again_with_keys,
    pytest_collect_directory,
    pytest_collection_finish,
    pytest_load_initial_conftests,
)
from pytest_context.plugin.lifecycle import (
    pytest_fixture_setup,
    pytest_runtest_call,
    pytest_runtest_makereport,
    pytest_runtest_setup,
    pytest_runtest_teardown,
)
from pytest_context.plugin.options import pytest_addhooks, pytest_addoption, pytest_configure
from pytest_context.plugin.proxy import context_proxy

__all__ = [
    "context_model",
    "context_proxy",
    "observe_context",
    "orchestrated_system",
    "pytest_addhooks",
    "pytest_addoption",
    "pytest_collect_again_with_keys",
    "pytest_collect_directory",
    "pytest_collection_finish",
    "pytest_configure",
    "pytest_fixture_setup",
    "pytest_ignore_collect",
    "pytest_load_initial_conftests",
    "pytest_make_collect_report",
    "pytest_runtest_call",
    "pytest_runtest_makereport",
    "pytest_runtest_setup",
    "pytest_runtest_teardown",
    "sweep",
    "token_budget",
]
