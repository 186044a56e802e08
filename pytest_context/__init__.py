"""Make an LLM agent's context regressions fail a test.

The names below are the public interface. They load on first use, because pytest imports this
package at the start of every run.
"""

from importlib import import_module
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from pytest_context import strategies as strategies
    from pytest_context.analysis.curves.comparison import Comparison as Comparison
    from pytest_context.analysis.curves.curve import Curve as Curve
    from pytest_context.analysis.curves.elbow import Elbow as Elbow
    from pytest_context.analysis.curves.point import Point as Point
    from pytest_context.analysis.curves.point import TrialResult as TrialResult
    from pytest_context.analysis.curves.regression import Regression as Regression
    from pytest_context.analysis.workers.run import OrchestratedRun as OrchestratedRun
    from pytest_context.analysis.workers.worker import Worker as Worker
    from pytest_context.api import assert_well_formed as assert_well_formed
    from pytest_context.api import count as count
    from pytest_context.api import load as load
    from pytest_context.capture.excluded import excluded as excluded
    from pytest_context.capture.script.turns import tool_call as tool_call
    from pytest_context.errors import ContextError as ContextError
    from pytest_context.errors import ContextRegression as ContextRegression
    from pytest_context.errors import ContextWarning as ContextWarning
    from pytest_context.errors import LimitReached as LimitReached
    from pytest_context.errors import MissingRecording as MissingRecording
    from pytest_context.errors import ProviderOutage as ProviderOutage
    from pytest_context.errors import StaleRecording as StaleRecording
    from pytest_context.errors import UsageError as UsageError
    from pytest_context.hooks import Counter as Counter
    from pytest_context.plugin.budget import TokenBudget as TokenBudget
    from pytest_context.plugin.proxy import ContextProxy as ContextProxy
    from pytest_context.plugin.shared_fixtures import ObserveContext as ObserveContext
    from pytest_context.plugin.systems import OrchestratedSystem as OrchestratedSystem
    from pytest_context.sweeps import fillers as fillers
    from pytest_context.sweeps import scorers as scorers
    from pytest_context.sweeps.document import Document as Document
    from pytest_context.sweeps.promptfoo import from_promptfoo as from_promptfoo
    from pytest_context.sweeps.shrink import Shrunk as Shrunk
    from pytest_context.sweeps.sweep import Sweep as Sweep
    from pytest_context.sweeps.trial import Trial as Trial
    from pytest_context.trace import Call as Call
    from pytest_context.trace import Parts as Parts
    from pytest_context.trace import Trace as Trace
    from pytest_context.trace import Window as Window
    from pytest_context.transcripts.transcript import Transcript as Transcript
    from pytest_context.windows.named import window as window

_MODULES = {"fillers": "sweeps.fillers", "scorers": "sweeps.scorers", "strategies": "strategies"}
_HOMES = {
    "Call": "trace",
    "Comparison": "analysis.curves.comparison",
    "ContextError": "errors",
    "ContextProxy": "plugin.proxy",
    "ContextRegression": "errors",
    "ContextWarning": "errors",
    "Counter": "hooks",
    "Curve": "analysis.curves.curve",
    "Document": "sweeps.document",
    "Elbow": "analysis.curves.elbow",
    "LimitReached": "errors",
    "MissingRecording": "errors",
    "ObserveContext": "plugin.shared_fixtures",
    "OrchestratedRun": "analysis.workers.run",
    "OrchestratedSystem": "plugin.systems",
    "Parts": "trace",
    "Point": "analysis.curves.point",
    "ProviderOutage": "errors",
    "Regression": "analysis.curves.regression",
    "Shrunk": "sweeps.shrink",
    "StaleRecording": "errors",
    "Sweep": "sweeps.sweep",
    "TokenBudget": "plugin.budget",
    "Trace": "trace",
    "Transcript": "transcripts.transcript",
    "Trial": "sweeps.trial",
    "TrialResult": "analysis.curves.point",
    "UsageError": "errors",
    "Window": "trace",
    "Worker": "analysis.workers.worker",
    "assert_well_formed": "api",
    "count": "api",
    "excluded": "capture.excluded",
    "from_promptfoo": "sweeps.promptfoo",
    "load": "api",
    "tool_call": "capture.script.turns",
    "window": "windows.named",
}

if not TYPE_CHECKING:
    # pytest rewrites the asserts in every module of a plugin, ignoring the bytecode that the
    # installer left. Ours gain nothing by it, and a fresh environment would pay seconds. There is
    # no public way to decline; should this name go, only time is lost.
    getattr(__spec__.loader, "_must_rewrite", set()).discard(__name__)

    __all__ = sorted(_HOMES | _MODULES)

    def __getattr__(name: str) -> object:
        if name in _MODULES:
            return import_module(f"{__name__}.{_MODULES[name]}")
        if name in _HOMES:
            return getattr(import_module(f"{__name__}.{_HOMES[name]}"), name)
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")

    def __dir__() -> list[str]:
        return __all__
