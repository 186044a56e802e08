"""Recognises a request to a model in an API that we do not read, so that it is never overlooked.

1. Some paths serve nothing but text models, such as Gemini's `:generateContent`.
2. Others serve a model only with certain fields in the body, such as `/api/generate` with `model`
   and `prompt`.
3. Any path does if the body has a `model` and a list of `messages` with roles.

Embeddings, ranking, moderation and token counts are not calls of a model's context, and are left
alone. Example: `POST /api/chat` with {"model": "llama3.2", "messages": [...]} is one by rule 3,
while an application's own `/api/chat`, which takes only `messages`, is not.
"""

import json
import re

_NOT_GENERATION = re.compile(r"embed|rerank|moderation|tokenize|count.?tokens|input_tokens", re.I)
_MODEL_PATHS = re.compile(
    r"""(
        :(stream|batch)?generateContent | :(stream)?rawPredict           # Gemini and Vertex
      | /model/.+/(converse(-stream)? | invoke(-with-response-stream)?)  # Bedrock
      | /retrieveAndGenerate(Stream)? | /agentAliases/.+/text | /model-invocation-job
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
        ("/interactions", "model input"),
        ("/v1/chat", "model message"),
        ("/invocations(-response-stream)?", "messages"),
        ("/batches", "input_file_id completion_window"),
    )
]
_MODEL_SOCKETS = re.compile(r"(/responses|/realtime|\.BidiGenerateContent\w*)$")


def is_model_request(path: str, content: bytes) -> bool:
    """For a POST."""
    if _NOT_GENERATION.search(path):
        return False
    if _MODEL_PATHS.search(path):
        return True
    wanted = [fields for ending, fields in _FIELDS_BY_PATH if ending.search(path)]
    if not wanted and b'"messages"' not in content:
        return False
    try:
        body = json.loads(content)
    except (ValueError, RecursionError):
        return False
    if not isinstance(body, dict) or _NOT_GENERATION.search(str(body.get("endpoint"))):
        return False
    match body:
        case {"model": str(), "messages": [{"role": str()}, *_]}:
            return True
    return any(fields <= body.keys() for fields in wanted)


def is_model_socket(path: str) -> bool:
    """For a websocket, by the path that it is opened at."""
    return bool(_MODEL_SOCKETS.search(path))
