"""Whether a reply was stopped before the model had finished it."""

from collections.abc import Mapping
from typing import Any

from pytest_context.exchange import Stop

# Each protocol's name for the reason, then Ollama's and that of the Responses API's details.
_FIELDS = ("stop_reason", "stopReason", "finish_reason", "finishReason", "done_reason", "reason")
_LIMITS = ("max_tokens", "max_output_tokens", "length", "model_length")
_FILTERS = (
    "refusal",
    "content_filter",
    "content_filtered",
    "guardrail_intervened",
    "safety",
    "recitation",
    "blocklist",
    "prohibited_content",
    "spii",
)


def stop_of(body: Mapping[str, Any]) -> Stop | None:
    """For the body of a response in any protocol, or the metadata of a LangChain message."""
    lists = (body.get("choices"), body.get("candidates"))
    firsts = [each[0] for each in lists if isinstance(each, list) and each]
    holders = [h for h in (body, body.get("incomplete_details"), *firsts) if isinstance(h, Mapping)]
    reasons = {str(holder.get(name)).lower() for holder in holders for name in _FIELDS}
    if reasons.intersection(_LIMITS):
        return "limit"
    return "filter" if reasons.intersection(_FILTERS) else None
