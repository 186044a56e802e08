"""What a model's name says about how its requests are counted."""

import json
import re
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cache, lru_cache
from importlib.resources import files
from typing import Any, Literal, TypeAlias

# Each of Claude's is named after the first model that used it. The last is OpenAI's.
Tokenizer: TypeAlias = Literal["3.0", "4.7", "o200k"]
CLAUDE_TOKENIZERS: tuple[Tokenizer, ...] = ("3.0", "4.7")

NOT_CLAUDE = "other"
_NEWEST = (99, 0)
# Where no model is named: the generation that most of the recorded traffic comes from.
ASSUMED_MODEL = "claude-sonnet-4-6"
_LINE = re.compile(r"(?<![a-z])(opus|sonnet|haiku|fable|mythos)(?![a-z])")
# A Bedrock inference profile hides which model it stands for.
_CLAUDE = re.compile(r"claude|application-inference-profile|^(opus|sonnet|haiku|fable|mythos)\b")
_VERSION = re.compile(
    r"(?:claude|opus|sonnet|haiku|fable|mythos)[-_ ]v?(\d)(?:[-._](\d\d?))?(?!\d)"
)
# From GPT-4o on. Azure's deployments often drop the dot or the hyphen, as in `gpt-41` or `gpt4o`.
_O200K = re.compile(
    r"gpt[-_ ]?(4[-_]?o|4[-._]?[15](?!\d)|[5-9](?![\d.]*b|\d)|oss|realtime|audio)"
    r"|(^|[/:]|(openai|azure)[-._])(o[134]|codex|computer-use-preview)(?![a-z\d])"
)


@dataclass(frozen=True, slots=True)
class Framing:
    """The tokens that a provider adds around the text of a request."""

    request: int = 0
    message: int = 0
    # The user message that the API puts before an opening one of the assistant.
    missing_opening: int = 0
    system: int = 0
    tool_prompt: int = 0
    tool: int = 0
    forced_choice: int = 0
    named_choice: int = 0
    call: int = 0
    argument: int = 0
    parallel_calls: int = 0
    thinking_prompt: int = 0
    adaptive_prompt: int = 0
    thinking_block: int = 0
    output_schema: int = 0
    task_budget: int = 0


# A typical chat template. No recorded traffic stands behind these.
_GENERIC_FRAMING = Framing(request=3, message=4, system=4, call=10, argument=3)
# Not fitted either: OpenAI also puts a heading and a namespace around tools, and names a schema.
_OPENAI_FRAMING = replace(_GENERIC_FRAMING, tool_prompt=16, output_schema=8)


@dataclass(frozen=True, slots=True)
class Profile:
    """`family` names the models that share a framing."""

    family: str
    tokenizer: Tokenizer
    keeps_thinking: bool

    @property
    def framing(self) -> Framing:
        if self.family == NOT_CLAUDE:
            return _OPENAI_FRAMING if self.tokenizer == "o200k" else _GENERIC_FRAMING
        return Framing(**data_file("framing")[self.family])


ProfileOf: TypeAlias = Callable[[str], Profile]


@cache
def data_file(name: str) -> Any:
    """One of the tables in `data/`. The scripts in `scripts/` write all but `cache_rules`."""
    return json.loads(files(__package__).joinpath("data", f"{name}.json").read_bytes())


@lru_cache(maxsize=256)
def profile_of(model: str) -> Profile:
    """Reads Bedrock, Vertex and LiteLLM ids too. A Claude of no known age is the newest."""
    name = model.strip().lower() or ASSUMED_MODEL
    if not _CLAUDE.search(name):
        return Profile(NOT_CLAUDE, "o200k" if _O200K.search(name) else "3.0", keeps_thinking=False)
    line, version = _line_and_version(name)
    return Profile(
        _family(line, version),
        "4.7" if version >= (4, 7) else "3.0",
        keeps_thinking=version >= ((4, 5) if line == "opus" else (4, 6)),
    )


def former_profile_of(model: str) -> Profile:
    """As in the first release, which sized OpenAI's models like any other that is not Claude."""
    profile = profile_of(model)
    return replace(profile, tokenizer="3.0") if uses_o200k(model) else profile


def uses_o200k(model: str) -> bool:
    return profile_of(model).tokenizer == "o200k"


def binds_thinking(model: str) -> bool:
    """Whether it is known to refuse a thinking block once what came before that has changed."""
    line, version = _line_and_version(model.lower())
    return (5, 1) <= version < _NEWEST and (line, version) != ("mythos", (5, 1))


def _line_and_version(name: str) -> tuple[str, tuple[int, int]]:
    line = found[1] if (found := _LINE.search(name)) else ""
    version = (int(found[1]), int(found[2] or 0)) if (found := _VERSION.search(name)) else _NEWEST
    return line, version


def _family(line: str, version: tuple[int, int]) -> str:
    if version < (4, 0) and line in ("haiku", "opus"):
        return f"{line}-3"
    if version < (4, 5):
        return "4"
    if (line, version) == ("opus", (4, 6)):
        return "opus-4.6"
    return f"4.{min(version[1], 8)}" if version < (5, 0) else "5"
