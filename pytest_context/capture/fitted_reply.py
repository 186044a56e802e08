"""Fits a recorded reply to a request that has changed. A reply that fits keeps its bytes.

1. A call of a renamed tool gets the new names, so that the real tool runs.
2. A call of a removed tool is left out. If a tool has come that succeeds none, the reply is unfit:
   that tool may be the replacement, and its results would go unmeasured.
3. The server's compaction or clearing is left out, if the request no longer asks for it.
4. A reply that is left with none of its calls, or with nothing, is passed over.
5. It is folded or unfolded, as the request asks. An error stays an error.

Example: the reply calls `read` and `log`. The request offers `fetch`, which was `read`, and is now
streamed. It gets a stream that calls `fetch`.
"""

import json
from dataclasses import dataclass, replace

from pytest_context.capture.relabelling import Relabeller
from pytest_context.capture.renamed_tools import ToolChanges, tool_changes
from pytest_context.content import MALFORMED, Json, Message, Prompt
from pytest_context.protocols.responses import (
    Reply,
    Response,
    response_to,
    whole_body,
)
from pytest_context.protocols.server_state import (
    after_server_edits,
    without_clearing,
    without_compaction,
)
from pytest_context.protocols.wire import AWS_EVENTS, ToolCall, WireProtocol
from pytest_context.wording import counted, plain


class Unfit(Exception):
    """The reply cannot be made to answer the request. The message says why."""


@dataclass(frozen=True)
class FittedReply:
    response: Response
    # It has the recorded usage, even where the agent has not asked to be told.
    reply: Reply
    # What the model read when it was recorded, under today's names for its tools.
    recorded: Prompt
    # What it had to be fitted to, in words.
    changes: tuple[str, ...]
    is_passed_over: bool = False


def fit_reply(
    protocol: WireProtocol,
    response: Response,
    reply: Reply,
    old: Prompt,
    new: Prompt,
    relabeller: Relabeller,
) -> FittedReply:
    """`reply` is what the recorded `response` says."""
    tools = tool_changes(old, new)
    recorded = relabeller.relabel(after_server_edits(old, reply.message, reply.body) or old, tools)
    changes = [*_describe_renames(tools), *_describe_delivery(old, new)]
    is_delivered_alike = _delivery(old) == _delivery(new)
    if reply.error or reply.message is None:
        response = response if is_delivered_alike else _as_refusal(protocol, response, reply)
        return FittedReply(response, reply, recorded, tuple(changes))
    _require_server_tools(reply.message, tools)

    def edit(body: Json) -> Json:
        if tools.successors or tools.removed:
            body = protocol.edit_calls(body, lambda call: _edit_call(call, tools))
        if _asks_server_to("compact", old) and not _asks_server_to("compact", new):
            body = without_compaction(body)
        if _asks_server_to("clear", old) and not _asks_server_to("clear", new):
            body = without_clearing(body)
        return body

    try:
        body = edit(reply.body)
        if body == reply.body and is_delivered_alike:
            return FittedReply(response, reply, recorded, tuple(changes))
        request = {**new.settings, "model": new.model}
        response = response_to(request, protocol, edit(whole_body(protocol, response)))
        message, usage = protocol.read_response(body)
    except MALFORMED as error:
        reason = plain(str(error))
        raise Unfit(f"the recorded reply cannot be fitted to the request: {reason}") from None
    if len(message.tool_calls) < len(reply.message.tool_calls):
        changes.append(_describe_removal(reply.message, tools))
    if _has_compaction(reply.message) and not _has_compaction(message):
        changes.append("the server is no longer asked to compact")
    is_emptied = bool(reply.message.blocks) and not message.blocks
    is_passed_over = is_emptied or (_awaits_agent(reply.message) and not _awaits_agent(message))
    reply = replace(reply, body=body, message=message, usage=usage)
    return FittedReply(response, reply, recorded, tuple(changes), is_passed_over)


def _edit_call(call: ToolCall, tools: ToolChanges) -> ToolCall | None:
    if successor := tools.successors.get(call.full_name):
        arguments = call.arguments
        if isinstance(arguments, dict):
            arguments = {successor.parameters.get(k, k): value for k, value in arguments.items()}
        return ToolCall(successor.tool.name, arguments, successor.tool.namespace)
    if call.full_name not in tools.removed:
        return call
    if tools.added:
        raise Unfit(
            f"the recorded reply calls `{plain(call.full_name)}`, which is not offered. The new "
            f"tool `{plain(tools.added[0])}` may have replaced it, but is not clearly the same "
            "tool, so it was not run and its results cannot be measured"
        )
    return None


def _require_server_tools(reply: Message, tools: ToolChanges) -> None:
    """What the server ran or loaded is part of the recorded usage, and cannot be taken out."""
    renamed = [name for name, now in tools.successors.items() if name != now.tool.full_name]
    for block in (block for block in reply.blocks if block.on_server):
        if block.tool in tools.removed:
            raise Unfit(f"the recorded reply calls `{plain(block.tool)}`, which is not offered")
        for name in (each if isinstance(each, str) else each.full_name for each in block.loads):
            if name in renamed:
                raise Unfit(f"the recorded reply loads `{plain(name)}`, which has been renamed")


def _as_refusal(protocol: WireProtocol, response: Response, reply: Reply) -> Response:
    """An SDK raises on an error status whether or not it expects a stream."""
    if response.status >= 300 or not reply.error:
        return response
    error = whole_body(protocol, response)["error"]
    is_bedrocks = response.content_type == AWS_EVENTS and "type" not in error
    body = error if is_bedrocks else {"type": "error", "error": error}
    return Response(400, "application/json", json.dumps(body).encode())


def _delivery(prompt: Prompt) -> tuple[bool, bool]:
    """Whether the reply is streamed, and whether the stream is asked to end with its usage."""
    options = prompt.settings.get("stream_options")
    has_usage = isinstance(options, dict) and bool(options.get("include_usage"))
    return (True, has_usage) if prompt.settings.get("stream") else (False, False)


def _asks_server_to(verb: str, prompt: Prompt) -> bool:
    asking = ("context_management", "compaction", "path")
    return any(verb in f"{name} {value}" for name in asking if (value := prompt.settings.get(name)))


def _has_compaction(reply: Message) -> bool:
    return any(block.kind == "compaction" for block in reply.blocks)


def _awaits_agent(reply: Message) -> bool:
    return any(not call.on_server for call in reply.tool_calls)


def _describe_renames(tools: ToolChanges) -> list[str]:
    if not tools.successors:
        return []
    (name, successor), *others = tools.successors.items()
    if name == successor.tool.full_name:
        was, now = next(iter(successor.parameters.items()))
        change = f"the parameter `{was}` of `{name}` is now `{now}`"
    else:
        change = f"the tool `{name}` is now `{successor.tool.full_name}`"
    rest = f", with renames in {counted(len(others), 'other tool')}" if others else ""
    return [plain(change + rest)]


def _describe_delivery(old: Prompt, new: Prompt) -> list[str]:
    was, now = _delivery(old)[0], _delivery(new)[0]
    return [] if was == now else [f"the reply is {'now' if now else 'no longer'} streamed"]


def _describe_removal(reply: Message, tools: ToolChanges) -> str:
    called = {call.tool for call in reply.tool_calls}
    name = next((name for name in tools.removed if name in called), tools.removed[0])
    return f"the tool `{plain(name)}` is no longer offered, so its recorded calls are left out"
