"""The `anthropic` counter: the provider's count_tokens API."""

import hashlib
import json
from collections.abc import Mapping, MutableMapping, Sequence
from typing import Any

from pytest_context.content import Block, Json, Message, Prompt
from pytest_context.counting.counters.estimate import Estimated, Estimator
from pytest_context.counting.models import former_profile_of
from pytest_context.extras import require
from pytest_context.protocols.wire import OUR_HEADER, REFUSAL_STATUSES
from pytest_context.wording import excerpt, plain

# A request with this header passes, unmeasured and unrecorded.
_HEADERS = {OUR_HEADER: "counter"}

_COUNTED_FIELDS = (
    *("model", "system", "tools", "tool_choice", "thinking"),
    *("output_config", "output_format", "messages"),
)
# The API refuses server tools. These run on the client, and need no beta.
_CLIENT_TOOLS = ("bash_", "memory_", "text_editor_")
_ACCEPTED_BLOCKS = (
    *("text", "image", "document", "search_result"),
    *("tool_use", "tool_result", "thinking", "redacted_thinking"),
)
_ROLES = ("user", "assistant")
_ONE_TOKEN = "a"
# Characters. Where the total is known, a shorter text is not worth a call.
_WORTH_A_CALL = 400
_TIMEOUT_SECONDS = 30


class ApiCounter:
    source = "counted"

    def __init__(self, cache: MutableMapping[str, int], *, offline: bool) -> None:
        self._cache = cache
        self._offline = offline
        self._client: Any = None
        self._estimator = Estimator(former_profile_of)
        self._given_up: set[str] = set()
        self._notes: dict[str, None] = {}

    def notes(self) -> list[str]:
        return list(self._notes)

    def count(self, text: str, model: str) -> float:
        # The API refuses a message of whitespace alone.
        padding = "" if text.strip() else _ONE_TOKEN
        frame = self._ask(_single_message(model, _ONE_TOKEN))
        request = _single_message(model, padding + text + padding)
        total = None if frame is None else self._ask(request)
        if frame is None or total is None:
            return Estimated(self._estimator.count(text, model))
        return max(0, total - (frame - 1) - 2 * len(padding))

    def count_if_long(self, text: str, model: str) -> float:
        counter = self if len(text) >= _WORTH_A_CALL else self._estimator
        return counter.count(text, model)

    def count_each(self, texts: Sequence[str], model: str) -> list[float]:
        """Many texts in one call. The sum is the API's; the estimate shares it out."""
        together = self.count("\n".join(texts), model)
        estimates = [self._estimator.count(text, model) for text in texts]
        if isinstance(together, Estimated):
            return [Estimated(estimate) for estimate in estimates]
        return [together * estimate / (sum(estimates) or 1) for estimate in estimates]

    def count_request(self, prompt: Prompt, body: Mapping[str, Any]) -> int | None:
        if obstacle := _obstacle(prompt, body):
            self._note(
                f"count_tokens does not take a request with {obstacle}: "
                "its texts were counted one by one, and the rest is estimated"
            )
            return None
        request = {field: body[field] for field in _COUNTED_FIELDS if body.get(field)}
        if request.get("messages"):
            return self._ask(request)
        placeholder = _single_message(prompt.model, _ONE_TOKEN)
        alone = self._ask(placeholder)
        # The thinking prompt belongs to the messages, and there are none.
        request.pop("thinking", None)
        whole = None if alone is None else self._ask({**request, **placeholder})
        return None if alone is None or whole is None else max(0, whole - alone)

    def _ask(self, request: Json) -> int | None:
        model = request.get("model")
        if not model:
            self._fall_back("no model was named")
            return None
        # A lone surrogate, which some tools return, is not valid in JSON text.
        content = json.dumps(request, ensure_ascii=False, default=str).encode("utf-8", "replace")
        key = f"{model}:{hashlib.sha256(content).hexdigest()[:24]}"
        if (known := self._cache.get(key)) is not None:
            return known
        if self._offline:
            self._fall_back("this run is offline, and the recording has no count for some text")
        elif model not in self._given_up and key not in self._given_up:
            return self._call(json.loads(content), key)
        return None

    def _call(self, request: Json, key: str) -> int | None:
        sdk = require("anthropic", extra="anthropic", purpose="context_counter = anthropic")
        model, messages = request.pop("model"), request.pop("messages")
        try:
            self._client = self._client or sdk.Anthropic(timeout=_TIMEOUT_SECONDS)
            answer = self._client.messages.count_tokens(
                model=model, messages=messages, extra_body=request, extra_headers=_HEADERS
            )
        # The SDK raises TypeError where it finds no key.
        except (sdk.AnthropicError, TypeError, ValueError) as error:
            # Any other error would meet the next request too.
            is_refusal = getattr(error, "status_code", 0) in REFUSAL_STATUSES
            self._given_up.add(key if is_refusal else model)
            self._fall_back(f"count_tokens failed for {plain(model)}: {excerpt(str(error), 160)}")
            return None
        tokens = getattr(answer, "input_tokens", None)
        if not isinstance(tokens, int) or tokens < 0:
            self._given_up.add(model)
            self._fall_back(f"count_tokens gave no count for {plain(model)}")
            return None
        self._cache[key] = tokens
        return tokens

    def _fall_back(self, reason: str) -> None:
        self._note(f"the anthropic counter fell back to the estimate: {reason}")

    def _note(self, note: str) -> None:
        self._notes[note] = None


def _single_message(model: str, text: str) -> Json:
    return {"model": model, "messages": [{"role": "user", "content": text}]}


def _obstacle(prompt: Prompt, body: Mapping[str, Any]) -> str | None:
    """What count_tokens would refuse in this request."""
    if any(t.builtin and not t.builtin.startswith(_CLIENT_TOOLS) for t in prompt.declared_tools):
        return "a server tool, an MCP server or a tool in another format"
    if any(body.get(field) for field in ("context_management", "compaction", "thread")):
        return "edits or history on the server"
    messages = body.get("messages") or ()
    if any(set(m) != {"role", "content"} or m["role"] not in _ROLES for m in messages):
        return "messages in another format"
    if any("input_schema" not in t and "type" not in t for t in body.get("tools") or ()):
        return "a tool that has no input_schema"
    raw = [message["content"] for message in messages]
    kinds = {b.get("type") for c in raw if isinstance(c, list) for b in c if isinstance(b, dict)}
    if not kinds.issubset(_ACCEPTED_BLOCKS):
        return "a server tool's or a beta's block"
    return _obstacle_in(prompt.history.messages())


def _obstacle_in(messages: Sequence[Message]) -> str | None:
    if messages and (messages[0].role, messages[-1].role) != ("user", "user"):
        return "messages that do not start and end with the user's"
    awaited: set[str] = set()
    for message in messages:
        if not message.blocks or any(map(_is_blank, message.blocks)):
            return "an empty message"
        if any(not media.data for block in message.blocks for media in block.media):
            return "a URL or file source"
        if {b.call_id for b in message.blocks if b.kind == "tool_result"} != awaited:
            return "a tool call or result without its partner"
        awaited = {block.call_id for block in message.tool_calls}
    return None


def _is_blank(block: Block) -> bool:
    return block.kind == "text" and not block.text.strip()
