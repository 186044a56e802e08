"""The fields that a protocol's reader does not know. The model is taken to read them.

A reader takes the fields that it knows out of a request, message, block or tool. For each field
that is left, the first rule that fits decides.

1. It is in `UNREAD`, or it is one of the request's own `OPTIONS`: nothing.
2. It is empty, a switch or a lone number, such as `max_tokens`: nothing.
3. It is a `name` of at most 64 characters, for which the framing allows: nothing.
4. It is a signature, an encrypted payload or an inline image: a guess, as for any other.
5. Otherwise it counts as text, with all that it holds at any depth.

Example: of `{"status": "completed", "refusal": null, "reasoning_content": "Try the log."}`, what
counts is `reasoning_content: Try the log.`
"""

import json
from collections.abc import Iterator, Mapping
from typing import Any

from pytest_context.content import Block, Json, Media

# Where a translation keeps its protocol's own settings that no model reads.
OWN_OPTIONS = "(options)"
# Models do not read these, wherever they stand.
UNREAD = frozenset({
    *("type", "role", "id", "index", "status", "phase", "created_by", "caller", "execution"),
    *("namespace", "server_name", "toolset_name", "media_type", "mime_type", "detail"),
    *("cache_control", "prompt_cache_breakpoint", "clear_at", "effort", "verbosity", "task_budget"),
    *("annotations", "citations", "logprobs", "icons", "_meta", "metadata"),
    *("parsed", "parsed_arguments", "parsed_output", "partial_json", "audio"),
    *("allowed_callers", "authorization", "headers", "server_url"),
    "internal_chat_message_metadata_passthrough",
})  # fmt: skip
# Nor these, at the top of a request.
OPTIONS = frozenset({
    *("model", "anthropic_version", "anthropic_beta", "betas", "service_tier", "speed"),
    *("inference_geo", "fallbacks", "user", "safety_identifier", "include", "modalities"),
    *("stop", "stop_sequences", "logit_bias", "prediction", "web_search_options"),
    *("thinking", "reasoning", "reasoning_effort", "tool_choice", "function_call"),
    *("prompt_cache_key", "prompt_cache_options", "prompt_cache_retention"),
    *("thread", "conversation", "previous_response_id", "container", "mcp_servers"),
    *("context_management", "compaction", "truncation", "path", OWN_OPTIONS),
})  # fmt: skip
# The request's fields that say what form the reply must take.
FORMAT_FIELDS = ("output_config", "output_format", "response_format", "text")
# Where a translation into Anthropic's format keeps the fields that it did not know.
REST = "(rest)"

_LONGEST_NAME = 64


def unknown_fields(fields: Mapping[str, Any]) -> Json:
    """Those that rules 1 to 3 leave."""
    return {
        name: value
        for name, value in fields.items()
        if value
        and name not in UNREAD
        and not isinstance(value, int | float)
        and not (name == "name" and len(str(value)) <= _LONGEST_NAME)
    }


def with_rest(translated: Json, *leftovers: Mapping[str, Any]) -> Json:
    """A translated block or tool, with the unknown fields of what it was made from."""
    rest = [fields for fields in map(unknown_fields, leftovers) if fields]
    return {**translated, REST: rest} if rest else translated


def extra_content(leftovers: Mapping[str, Any]) -> list[Json]:
    """The unknown fields of a message, as blocks for the end of its content."""
    rest = unknown_fields(leftovers)
    return [{"type": "extra", REST: _without_repeated_reasoning(rest)}] if rest else []


def read_extra(fields: Mapping[str, Any]) -> Block | None:
    """One block for all that counts among these fields."""
    lines, media, encrypted_chars = [], [], 0
    for path, text in _leaves(unknown_fields(fields), ""):
        name = path.rpartition(".")[2]
        if name.endswith("signature") or name.startswith("encrypted"):
            encrypted_chars += len(text)
        elif text.startswith("data:image/"):
            media.append(Media("image", text.partition(",")[2]))
        else:
            lines.append(f"{path}: {text}")
    if not (lines or media or encrypted_chars):
        return None
    return Block("extra", "\n".join(lines), media=tuple(media), encrypted_chars=encrypted_chars)


def _leaves(value: object, path: str) -> Iterator[tuple[str, str]]:
    """Each value as text, after the names that lead to it. A name is given only once."""
    if isinstance(value, Mapping):
        if str(value.get("type")).endswith(("encrypted", "redacted_thinking")):
            value = {"encrypted" if name == "data" else name: v for name, v in value.items()}
        for name in sorted(value, key=str):
            inner = path if name == REST else f"{path}.{name}".removeprefix(".")
            for leaf in _leaves(value[name], inner):
                yield leaf
                path = ""
    elif isinstance(value, list | tuple) and any(isinstance(item, Mapping) for item in value):
        for item in value:
            for leaf in _leaves(item, path):
                yield leaf
                path = ""
    elif value not in (None, "", []) and not isinstance(value, bool):
        yield path, as_text(value)


def settings_text(settings: Mapping[str, Any]) -> str:
    """What counts among a request's own fields, apart from its `FORMAT_FIELDS`."""
    known = OPTIONS.union(FORMAT_FIELDS)
    extra = read_extra({name: value for name, value in settings.items() if name not in known})
    return extra.text if extra else ""


def counted_settings(settings: Mapping[str, Any]) -> list[str]:
    """The names of the request's own fields that count as part of its system prompt."""
    alone = {name: {name: value} for name, value in settings.items()}
    return [name for name, one in alone.items() if settings_text(one) or any(read_format(one))]


def read_format(settings: Mapping[str, Any]) -> tuple[list[str], list[str]]:
    """The schemas that the reply must follow, and the other texts that come with them."""
    schemas, texts = [], []
    waiting = [settings.get(name) for name in FORMAT_FIELDS]
    for value in waiting:
        rest = dict(value) if isinstance(value, Mapping) else {"format": value}
        if schema := rest.pop("schema", None):
            schemas.append(json.dumps(schema, indent=2, ensure_ascii=False, default=str))
        for name in ("format", "json_schema"):
            if isinstance(rest.get(name), Mapping):
                waiting.append(rest.pop(name))
        if extra := read_extra(rest):
            texts.append(extra.text)
    return schemas, texts


def _without_repeated_reasoning(fields: Mapping[str, Any]) -> Json:
    """Gateways give one reasoning under two names, and the model reads it once."""
    kept = dict(fields)
    for name, value in sorted(fields.items()):
        if is_reasoning(name) and isinstance(value, str):
            others = [kept[other] for other in kept if other != name and is_reasoning(other)]
            if any(text == value for other in others for _, text in _leaves(other, "")):
                del kept[name]
    return kept


def is_reasoning(name: str) -> bool:
    """Servers call it `reasoning_content`, `reasoning`, `thinking_blocks` and so on."""
    return name.startswith(("reasoning", "thinking"))


def as_text(value: object) -> str:
    if isinstance(value, str):
        return value
    # Sorted, because recordings are: a request must read the same after it has been stored.
    return json.dumps(value, ensure_ascii=False, default=str, sort_keys=True)
