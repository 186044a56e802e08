from contextlib import contextmanager

import anthropic
import pytest

from pytest_context.counting.build_trace import build_trace
from tests.support.observing import observing


@pytest.fixture
def client(model):
    with anthropic.Anthropic() as client:
        yield client


@pytest.fixture
def observe(tmp_path):
    """Observe a block in some mode, with one folder of recordings for the whole test."""

    @contextmanager
    def block(mode="live"):
        with observing(mode, tmp_path) as observation:
            yield observation
        observation.trace = build_trace(observation.scope.conversations(), observation.meter)

    return block


@pytest.fixture
def round_trip(observe, model, monkeypatch):
    """Record a function, replay it with no key, check that the two agree, and give the trace."""

    def run(function):
        with observe("record") as recorded:
            live_output = function()
        sent = len(model.requests)
        monkeypatch.delenv("ANTHROPIC_API_KEY")
        monkeypatch.delenv("OPENAI_API_KEY")
        with observe("replay") as replayed:
            assert function() == live_output
        assert len(model.requests) == sent
        assert (replayed.scope.changes, replayed.scope.replay.unused) == ([], 0)
        figures = [
            [(w.name, [(c.parts, c.output_tokens) for c in w.calls]) for w in each.trace.windows]
            for each in (recorded, replayed)
        ]
        assert figures[0] == figures[1]
        return recorded.trace

    return run
