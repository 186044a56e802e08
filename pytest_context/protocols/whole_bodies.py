"""Completes a folded stream into a body that an SDK accepts.

A fold keeps what we measure. An agent may also read the rest, such as `finish_reason` or citations.
"""

from pytest_context.content import Json
from pytest_context.protocols.wire import without_nulls

# An unstreamed reply always has a usage. One of zeros is read as figures that nobody took.
_NO_USAGE = {"prompt_tokens": 0, "completion_tokens": 0, "total_tokens": 0}


def whole_message(folded: Json, events: list[Json]) -> Json:
    content = [dict(block) for block in folded["content"]]
    for event in events:
        citation = (event.get("delta") or {}).get("citation")
        if citation and event["index"] < len(content):
            block = content[event["index"]]
            block["citations"] = [*(block.get("citations") or ()), citation]
    return {**folded, "content": content}


def whole_completion(folded: Json, chunks: list[Json]) -> Json:
    head: Json = {}
    choice: Json = {"index": 0}
    for chunk in chunks:
        # Azure's first chunk has an empty id and model.
        head |= {name: value for name, value in chunk.items() if value or name not in head}
        for step in chunk.get("choices") or ():
            if step.get("index"):
                raise ValueError("only the first choice of a stream is folded")
            choice |= without_nulls({"finish_reason": step.get("finish_reason")})
            for name, tokens in without_nulls(step.get("logprobs")).items():
                choice.setdefault("logprobs", {}).setdefault(name, []).extend(tokens)
    message = {"role": "assistant", "content": None, **folded["choices"][0]["message"]}
    if calls := message.pop("tool_calls"):
        message["tool_calls"] = [{"type": "function", **call} for call in calls]
    return {
        **head,
        "object": "chat.completion",
        "choices": [{**choice, "message": message}],
        "usage": folded.get("usage") or _NO_USAGE,
    }
