"""What a span stands for. The first rule that fits decides.

1. It is about embeddings: other. They have token counts, and no context.
2. A convention states its kind: that kind.
3. It names an agent, and no model that it asked: an agent.
4. It holds token counts or a prompt: a call.
5. Otherwise it is other, as a step of a graph or an HTTP request is.

Example: `gen_ai.operation.name` is `invoke_agent`, beside `gen_ai.usage.input_tokens`. That is an
agent by rule 2, and its tokens are the sum of its calls'.
"""

import re
from typing import Literal, TypeAlias

from pytest_context.transcripts.spans.span import Span

Kind: TypeAlias = Literal["call", "agent", "tool", "other"]

_KIND_ATTRIBUTES = (
    "openinference.span.kind",
    "gen_ai.operation.name",
    "llm.request.type",
    "traceloop.span.kind",
    "ai.operationId",
    "langfuse.observation.type",
)
_KINDS: dict[Kind, re.Pattern[str]] = {
    "call": re.compile(
        r"llm|chat|(text_)?completion|generate_content|generation|ai\.\w+\.do(generate|stream)"
    ),
    "agent": re.compile(r"(invoke_)?agent"),
    "tool": re.compile(r"(execute_)?tool|ai\.toolcall"),
    "other": re.compile(
        r"chain|retriev(er|al)|rerank(er)?|guardrail|evaluator|(invoke_)?workflow|task|span|event"
        r"|create_agent|ai\.(generate|stream)\w+"
    ),
}
_MODEL_ATTRIBUTES = (
    *("gen_ai.response.model", "llm.model_name", "gen_ai.request.model"),
    *("langfuse.observation.model.name", "ai.response.model", "ai.model.id"),
)
_EMBEDDING = re.compile(r"embed(?!ded)")
_AGENT_NAMES = ("gen_ai.agent.name", "agent.name", "agent_name", "graph.node.id")
_CALL_PREFIXES = (
    *("gen_ai.usage.", "gen_ai.input.", "gen_ai.prompt.0.", "llm.token_count."),
    *("llm.input_messages", "gcp.vertex.agent.llm_request"),
)
# What instrumentations put around a name, as in `invoke_agent reader` and `agent_run [reader]`.
_AROUND_NAME = re.compile(
    r"^(invoke_agent |execute_tool |agent_run \[|Tool: )|(\]|\.agent|\.tool|\.run| run)$"
)


def kind_of(span: Span) -> Kind:
    stated = [str(value).lower() for name in _KIND_ATTRIBUTES if (value := span.first(name))]
    if any(_EMBEDDING.search(text) for text in (*stated, model_of(span).lower())):
        return "other"
    for text in stated:
        if kind := next((kind for kind in _KINDS if _KINDS[kind].fullmatch(text)), None):
            is_unnamed_agent = text == "span" and _is_agent(span)
            return "agent" if is_unnamed_agent else kind
    if _is_agent(span):
        return "agent"
    return "call" if any(name.startswith(_CALL_PREFIXES) for name in span.attributes) else "other"


def _is_agent(span: Span) -> bool:
    """Only pydantic-ai's name is a sign: others copy theirs to every span below the agent."""
    return bool(span.first("agent_name")) and not model_of(span)


def model_of(span: Span) -> str:
    return str(span.first(*_MODEL_ATTRIBUTES) or "")


def name_of(span: Span, kind: Kind) -> str:
    """The name of an agent or a tool."""
    names = _AGENT_NAMES if kind == "agent" else ("gen_ai.tool.name", "tool.name")
    return str(span.first(*names) or _AROUND_NAME.sub("", span.name) or kind)
