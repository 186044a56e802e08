"""What the patches need of other packages."""

import subprocess
import sys
import threading

import httpx
import pytest
from langchain.agents.middleware import SummarizationMiddleware
from langchain_core.callbacks import BaseCallbackHandler
from langchain_core.language_models import FakeListChatModel
from langchain_core.messages import HumanMessage
from langchain_core.runnables import RunnableLambda
from langchain_core.tracers import context as tracing
from langgraph.graph import START, MessagesState, StateGraph
from langgraph.types import Send

from pytest_context import UsageError
from pytest_context.capture.http_request import HttpRequest
from pytest_context.capture.patches import NODE_TAG, SENT_PATH, SUMMARY_SOURCE
from pytest_context.protocols.anthropic_messages import MESSAGES
from tests.support.newer_features import is_too_old


class Starts(BaseCallbackHandler):
    def __init__(self):
        self.by_name = {}

    def on_chain_start(self, serialized, inputs, **run):
        self.by_name[run["name"]] = run

    def on_chat_model_start(self, serialized, messages, **run):
        self.by_name["chat model"] = run


def test_langgraph_marks_a_node_and_a_sent_task():
    graph = StateGraph(MessagesState).add_node("reader", lambda state: {})
    graph.add_conditional_edges(START, lambda state: [Send("reader", state)])
    starts = Starts()
    graph.compile().invoke({"messages": []}, {"callbacks": [starts]})
    run = starts.by_name["reader"]
    assert any(tag.startswith(NODE_TAG) for tag in run["tags"])
    assert run["metadata"]["langgraph_path"][0] == SENT_PATH


def test_langchain_marks_a_summary():
    model, starts = FakeListChatModel(responses=["So far, so good."]), Starts()
    middleware = SummarizationMiddleware(model, trigger=("messages", 2), keep=("messages", 1))
    state = {"messages": [HumanMessage(text) for text in "abc"]}
    summarise = RunnableLambda(lambda state: middleware.before_model(state, None))
    summarise.invoke(state, {"callbacks": [starts]})
    assert starts.by_name["chat model"]["metadata"]["lc_source"] == SUMMARY_SOURCE


def test_a_missing_private_name_stops_observation_and_leaves_nothing_patched(observe, monkeypatch):
    before = httpx.Client._transport_for_url, threading.Thread.start
    monkeypatch.delattr(tracing, "_configure_hooks")
    with pytest.raises(UsageError, match="_configure_hooks, which this version"), observe():
        pass
    assert (httpx.Client._transport_for_url, threading.Thread.start) == before


def test_a_request_may_name_its_trial(observe):
    request = HttpRequest(MESSAGES, {"model": "m", "messages": []}, in_process=False)
    with observe() as seen:
        first, second = (next(seen.attempts(key, max_calls=5)) for key in ("a/0-0", "a/1-0"))
        with second:
            seen.intercept(request, first.scope)
    assert (first.scope.calls, second.scope.calls) == (1, 0)


def test_our_callbacks_import_nothing_that_langchain_may_still_be_importing():
    if is_too_old("langchain-core>=1"):
        pytest.skip("needs the lazy imports of langchain-core 1")
    code = "import sys, pytest_context.capture.patches.langchain_callbacks; print(*sys.modules)"
    loaded = subprocess.check_output([sys.executable, "-c", code], text=True).split()
    assert {"langchain_core.callbacks.manager", "langchain_core.runnables.config"}.isdisjoint(
        loaded
    )
