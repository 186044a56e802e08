"""The troubleshooting page quotes real messages, and has every exception."""

import ast
import re
from pathlib import Path

import pytest

import pytest_context

PAGE = (Path(__file__).parents[2] / "docs/troubleshooting.md").read_text("utf-8")


def quotations():
    """The code spans under each "You see"."""
    tables = re.findall(r"^\| You see .*\n.*\n((?:\|.*\n)+)", PAGE, re.M)
    cells = (row.split("|")[1] for table in tables for row in table.splitlines())
    return [quotation for cell in cells for quotation in re.findall("`(.+?)`", cell)]


@pytest.fixture(scope="module")
def messages():
    """The source's strings, without docstrings. An f-string gives those between its fields."""
    found = []
    for path in Path(pytest_context.__file__).parent.rglob("*.py"):
        nodes = list(ast.walk(ast.parse(path.read_text("utf-8"))))
        docstrings = {node.value for node in nodes if isinstance(node, ast.Expr)}
        found += [
            str(n.value) for n in nodes if isinstance(n, ast.Constant) and n not in docstrings
        ]
    return "\0".join(found)


def test_every_quoted_message_is_in_the_source(messages):
    pieces = [piece.strip() for quotation in quotations() for piece in quotation.split("...")]
    assert "no baseline to compare with" in pieces
    assert [piece for piece in pieces if piece not in messages] == []


def test_every_public_exception_has_a_section():
    public = (getattr(pytest_context, name) for name in pytest_context.__all__)
    kinds = {each for each in public if isinstance(each, type) and issubclass(each, Exception)}
    sections = re.findall(r"^## (\w+)\n(?:(?!## ).*\n)*?\| You see ", PAGE, re.M)
    assert sorted(sections) == sorted(each.__name__ for each in kinds)
