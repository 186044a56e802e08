"""Recognises a request to a model in an API that we do not read, so that it is never overlooked.

1. Some paths serve nothing but text models, such as Gemini's `:generateContent`.
2. Others serve a model only with certain fields in the body, such as `/api/generate` with `model`
   and `prompt`.
3. Any path does if the body has a `model` and a list of `messages` with roles, or a prompt and a
   limit on new tokens. But a body that holds the reply too, or is sent to a log, is only a record.

Embeddings, ranking, moderation and token counts are not calls of a model's context, and are left
alone. They are known by the end of the path, since a project may have any name.

Example: `POST /api/chat` with {"model": "llama3.2", "messages": [...]} is one by rule 3, while an
application's own `/api/chat`, which takes only `messages`, is not.
"""

import json
import re

from pytest_context.content import Json

_NOT_GENERATION = re.compile(
    r"(embed|rerank|moderation|tokeniz|count.?tokens|input_tokens)([^/:]*|[^/]*/invoke)$",
    re.IGNORECASE,
)
_MODEL_PATHS = re.compile(
    r"""(
        :(stream|batch)?generateContent | :(stream)?rawPredict           # Gemini and Vertex
      | /model/.+/(converse(-stream)? | invoke(-with-response-stream)?)  # Bedrock
      | /retrieveAndGenerate(Stream)? | /agentAliases/.+/text | /model-invocation-job
      | /ml/v1/(deployments/[^/]+/)?text/(generation|chat)(_stream)?     # watsonx
      | /aigc/(text|multimodal)-generation/generation                    # DashScope
      | /v1/messages/batches
      | /threads/([^/]+/)?runs | /submit_tool_outputs
      | (/v1/sessions/sesn_ | /agents/sessions/)[^/]+/events             # hosted agents
    )$""",
    re.VERBOSE | re.IGNORECASE,
)
_FIELDS_BY_PATH = [
    (re.compile(f"({path})$"), set(fields.split()))
    for path, fields in (
        ("/completions|/api/generate|/v1/complete|/v1/generate", "model prompt"),
        ("/completion|/deployments/[^/]+/completions", "prompt"),
        ("/generate|/generate_stream", "inputs parameters"),
        ("/generate", "sampling_params"),
        ("/ai/run/.+", "messages"),
        ("/interactions", "model input"),
        ("/v1/chat", "model message"),
        ("/invocations(-response-stream)?", "messages"),
        ("/batches", "input_file_id completion_window"),
    )
]
_PROMPT_FIELDS = {"prompt", "input", "inputs", "messages", "text_input"}
_LENGTH_FIELDS = {"max_tokens", "max_new_tokens", "max_gen_len", "max_output_tokens"}
_HINTS = [f'"{name}"'.encode() for name in ("messages", *_LENGTH_FIELDS)]
_REPLY_FIELDS = {"answer", "choices", "completion", "output", "reply", "response", "usage"}
_LOG_PATH = re.compile(r"\b(audit|events?|feedback|logs?|traces?)$")
_MODEL_SOCKETS = re.compile(r"(/responses|/realtime|\.BidiGenerateContent\w*)$")


def is_model_request(path: str, content: bytes) -> bool:
    """For a POST."""
    if _NOT_GENERATION.search(path):
        return False
    if _MODEL_PATHS.search(path):
        return True
    wanted = [fields for ending, fields in _FIELDS_BY_PATH if ending.search(path)]
    if not wanted and not any(hint in content for hint in _HINTS):
        return False
    try:
        body = json.loads(content)
    except (ValueError, RecursionError):
        return False
    if not isinstance(body, dict) or _NOT_GENERATION.search(str(body.get("endpoint"))):
        return False
    if any(fields <= body.keys() for fields in wanted):
        return True
    is_record = _LOG_PATH.search(path) or not _REPLY_FIELDS.isdisjoint(body)
    return not is_record and _asks_for_text(body)


def _asks_for_text(body: Json) -> bool:
    match body:
        case {"model": str(), "messages": [{"role": str()}, *_]}:
            return True
    nested = (body.get(name) for name in ("parameters", "input"))
    fields = set(body).union(*(each for each in nested if isinstance(each, dict)))
    return bool(fields & _PROMPT_FIELDS and fields & _LENGTH_FIELDS)


def is_model_socket(path: str) -> bool:
    """For a websocket, by the path that it is opened at."""
    return bool(_MODEL_SOCKETS.search(path))
