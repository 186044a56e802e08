"""LangChain's callbacks: the run tree for labels, and the calls that make no HTTP request.

Imported only once the agent has imported LangChain, and perhaps while that import is still under
way. So it imports only `callbacks.base` at the top, which needs no other part of LangChain.
"""

from __future__ import annotations

import time
from collections.abc import Callable
from contextvars import ContextVar
from dataclasses import dataclass
from typing import Any
from uuid import UUID

from langchain_core.callbacks.base import BaseCallbackHandler

from pytest_context.capture.patches import NODE_TAG, SENT_PATH, SUMMARY_SOURCE
from pytest_context.capture.patches.langchain_fakes import BOUND_TOOLS, Fakes
from pytest_context.capture.scope import Scope
from pytest_context.content import Json
from pytest_context.exchange import Exchange, Origin
from pytest_context.protocols import anthropic, langchain, openai
from pytest_context.protocols.anthropic_messages import MESSAGES
from pytest_context.protocols.endings import stop_of
from pytest_context.protocols.responses import mentions_overflow
from pytest_context.protocols.wire import without_nulls
from pytest_context.windows.call_site import CallSite, innermost, label_of, pinned_site


@dataclass(eq=False)
class _ModelRun:
    site: CallSite
    scope: Scope
    messages: list[Any]
    parameters: Json
    tick: int
    began: float
    class_name: str
    is_open: bool = True
    used_http: bool = False
    origin: Origin = "in-process"


# Several where one `generate` has several prompts, or one model wraps another.
_model_runs: ContextVar[tuple[_ModelRun, ...]] = ContextVar("pytest_context_runs", default=())


class RunTree(BaseCallbackHandler):
    # Inline, or a variable that is set here would never reach an asynchronous call.
    run_inline = True
    raise_error = True

    def __init__(self, find_scope: Callable[[], Scope | None], fakes: Fakes) -> None:
        self._find_scope = find_scope
        self._fakes = fakes
        self._sites: dict[UUID | None, CallSite] = {}
        self._models: dict[UUID, _ModelRun] = {}

    def get(self) -> RunTree:
        """Stands in for the context variable that LangChain asks, so that every thread has us."""
        return self

    def current_run(self) -> CallSite | None:
        from langchain_core.runnables.config import var_child_runnable_config

        callbacks = (var_child_runnable_config.get() or {}).get("callbacks")
        models = [run.site for run in _model_runs.get() if run.is_open]
        return innermost(*models[-1:], self._sites.get(getattr(callbacks, "parent_run_id", None)))

    def saw_http(self) -> None:
        for run in _model_runs.get():
            run.used_http = True

    def saw_unread(self, origin: Origin) -> bool:
        running = [run for run in _model_runs.get() if run.is_open]
        for run in running:
            run.origin = origin
        return bool(running)

    def on_chain_start(self, serialized: Any, inputs: Any, **run: Any) -> None:
        metadata = run.get("metadata") or {}
        is_node = any(tag.startswith(NODE_TAG) for tag in run.get("tags") or ())
        site = CallSite("node" if is_node else "run", run.get("name") or "", self._parent(run))
        if is_node:
            site.sent = tuple(metadata.get("langgraph_path") or ())[:1] == (SENT_PATH,)
            site.received = inputs
        self._sites[run["run_id"]] = site

    def on_tool_start(self, serialized: Any, input_str: str, **run: Any) -> None:
        name = run.get("name") or (serialized or {}).get("name") or "tool"
        call_id = run.get("tool_call_id") or ""
        self._sites[run["run_id"]] = CallSite("tool", name, self._parent(run), call_id=call_id)

    def on_chain_end(self, outputs: Any, **run: Any) -> None:
        if site := self._sites.pop(run["run_id"], None):
            site.returned = outputs if site.kind != "run" else None

    def on_tool_end(self, output: Any, **run: Any) -> None:
        self.on_chain_end(output, **run)

    def on_chain_error(self, error: BaseException, **run: Any) -> None:
        self._sites.pop(run["run_id"], None)

    def on_tool_error(self, error: BaseException, **run: Any) -> None:
        self._sites.pop(run["run_id"], None)

    def on_chat_model_start(self, serialized: Any, messages: list[list[Any]], **run: Any) -> None:
        __tracebackhide__ = True
        scope = self._find_scope()
        if scope is None:
            return
        scope.admit()
        metadata = run.get("metadata") or {}
        summarises = metadata.get("lc_source") == SUMMARY_SOURCE
        site = CallSite("run", "", self._parent(run), summarises=summarises)
        parameters = {
            "model": metadata.get("ls_model_name"),
            "tools": metadata.get(BOUND_TOOLS),
            **without_nulls(run.get("invocation_params")),
        }
        name = ((serialized or {}).get("id") or [""])[-1]
        began = time.perf_counter()
        model = _ModelRun(site, scope, messages[0], parameters, scope.tick(), began, name)
        self._models[run["run_id"]] = model
        _model_runs.set((*(each for each in _model_runs.get() if each.is_open), model))

    def on_llm_start(self, serialized: Any, prompts: list[str], **run: Any) -> None:
        self.on_chat_model_start(serialized, [[("user", prompts[0])]], **run)

    def on_llm_end(self, response: Any, **run: Any) -> None:
        model = self._close(run["run_id"])
        if model is None or model.used_http:
            return
        generation = next(iter(response.generations[0]), None)
        said = getattr(generation, "message", ("assistant", getattr(generation, "text", "")))
        exchange = _exchange_of(model)
        exchange.reply = anthropic.read_message(langchain.translate_message(said))
        exchange.usage = langchain.read_usage(said)
        metadata = getattr(said, "response_metadata", None)
        exchange.stop = stop_of(metadata or getattr(generation, "generation_info", None) or {})
        # Tools that were bound before the test began never passed through our `bind_tools`.
        lacks_tools = exchange.reply.tool_calls and not exchange.prompt.declared_tools
        if lacks_tools and model.class_name in self._fakes.names and not model.scope.is_excluding:
            model.scope.gaps.fakes_without_tools.append(model.class_name)
        model.scope.add_call(exchange, label_of(model.site))

    def on_llm_error(self, error: BaseException, **run: Any) -> None:
        model = self._close(run["run_id"])
        if model and model.origin == "live" and not model.used_http:
            exchange = _exchange_of(model)
            exchange.overflowed = mentions_overflow(str(error))
            exchange.rejected = not exchange.overflowed
            model.scope.add_call(exchange, label_of(model.site))

    def _close(self, run_id: UUID) -> _ModelRun | None:
        model = self._models.pop(run_id, None)
        if model:
            model.is_open = False
        return model

    def _parent(self, run: Json) -> CallSite | None:
        return innermost(self._sites.get(run.get("parent_run_id")), pinned_site.get())


def _exchange_of(model: _ModelRun) -> Exchange:
    prompt = model.scope.read(MESSAGES, _request_of(model))
    seconds = time.perf_counter() - model.began
    return Exchange(prompt, model.origin, started=model.tick, seconds=seconds)


def _request_of(model: _ModelRun) -> Json:
    messages = [langchain.translate_message(message) for message in model.messages]
    system = []
    while messages and messages[0]["role"] == "system":
        system += messages.pop(0)["content"]
    return {
        "model": model.parameters.get("model") or model.parameters.get("model_name"),
        "system": system,
        "tools": [_tool_definition(tool) for tool in model.parameters.get("tools") or ()],
        "messages": messages,
    }


def _tool_definition(tool: Any) -> Json:
    if isinstance(tool, dict) and "input_schema" in tool:
        return tool
    from langchain_core.utils.function_calling import convert_to_openai_tool

    try:
        return openai.translate_tool(convert_to_openai_tool(tool))
    except ValueError:
        # Another provider's own shape: its text is still what the model reads.
        return {"name": "tools", "input_schema": tool}
