"""The data in a cassette's YAML. No tag in it is ever run."""

from __future__ import annotations

import re
from collections.abc import Iterable
from pathlib import Path
from typing import TYPE_CHECKING, Any

from pytest_context.errors import UsageError
from pytest_context.storage.encoding import open_text
from pytest_context.storage.user_json import MAX_DEPTH, TOO_DEEP
from pytest_context.transcripts.foreign_files import as_text
from pytest_context.wording import plain

if TYPE_CHECKING:
    import yaml

MAX_YAML_BYTES = 100_000_000
# Aliases may repeat this many values and characters, in all.
MAX_REPEATED = 10_000_000

_CASSETTE = re.compile(r"^(http_)?interactions:", re.MULTILINE)


def is_yaml_cassette(start: bytes) -> bool:
    return bool(_CASSETTE.search(as_text(start)))


def read_yaml(path: Path) -> Any:
    __tracebackhide__ = True
    import yaml

    if (size := path.stat().st_size) > MAX_YAML_BYTES:
        raise UsageError(f"{path}: {size:,} bytes, and the limit for YAML is {MAX_YAML_BYTES:,}")
    loader = _loader()
    try:
        with open_text(path) as file:
            text = file.read()
        _check_extent(yaml.parse(text, loader), path)
        return yaml.load(text, loader)
    except yaml.MarkedYAMLError as error:
        # Its own text quotes the line, which may be a header with a key in it.
        mark = error.problem_mark
        place = f":{mark.line + 1}:{mark.column + 1}" if mark else ""
        cause = plain(re.sub(r" ?['\"].{4,}", "", error.problem or ""))
        raise UsageError(f"{path}{place}: a VCR cassette that is not valid YAML: {cause}") from None
    except UnicodeError:
        raise UsageError(f"{path}: a VCR cassette that is not UTF-8. Save it as UTF-8") from None
    except (yaml.YAMLError, ValueError):
        cause = "it holds a character or a value that YAML does not allow"
        raise UsageError(f"{path}: a VCR cassette that is not valid YAML: {cause}") from None


def _loader() -> Any:
    import yaml

    # PyYAML can be built without libyaml.
    loader: Any = type("Loader", (getattr(yaml, "CSafeLoader", yaml.SafeLoader),), {})
    # Ruby's spelling of `!!binary`.
    loader.add_constructor("!binary", loader.construct_yaml_binary)
    loader.add_constructor(None, _untagged)
    return loader


def _untagged(loader: Any, node: yaml.Node) -> Any:
    """The plain data under an unknown tag, such as that of a Python object among the headers."""
    return getattr(loader, f"construct_{getattr(node, 'id', 'scalar')}")(node)


def _check_extent(events: Iterable[Any], path: Path) -> None:
    """Refuse deep nesting, and aliases that multiply, before any of it is built."""
    __tracebackhide__ = True
    import yaml

    sizes: dict[str | None, int] = {}
    # The anchor of each open list or mapping, and the size of the document when it began.
    open_nodes: list[tuple[str | None, int]] = []
    size = repeated = 0
    for event in events:
        if isinstance(event, yaml.ScalarEvent):
            sizes[event.anchor] = 1 + len(event.value)
            size += sizes[event.anchor]
        elif isinstance(event, yaml.CollectionStartEvent):
            open_nodes.append((event.anchor, size))
            # Until it ends, an alias of it would hold itself.
            sizes[event.anchor] = MAX_REPEATED + 1
            size += 1
        elif isinstance(event, yaml.CollectionEndEvent):
            anchor, before = open_nodes.pop()
            sizes[anchor] = size - before
        elif isinstance(event, yaml.AliasEvent):
            size += sizes.get(event.anchor, 0)
            repeated += sizes.get(event.anchor, 0)
        if len(open_nodes) > MAX_DEPTH:
            raise UsageError(f"{path}:{event.start_mark.line + 1}: {TOO_DEEP}")
        if repeated > MAX_REPEATED:
            raise UsageError(
                f"{path}:{event.start_mark.line + 1}: its YAML aliases repeat more than "
                f"{MAX_REPEATED:,} characters, which is the limit"
            )
