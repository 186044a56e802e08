"""Which newly offered tool a recorded one has become, if any."""

import pytest

from pytest_context.capture.renamed_tools import tool_changes
from pytest_context.protocols.anthropic import read_request

TEXT, NUMBER = {"type": "string"}, {"type": "integer"}
READS = "Read a file from the disk and return its text."


def tool(name, description="", /, optional=(), **parameters):
    parameters = parameters or {"path": TEXT}
    required = [each for each in parameters if each not in optional]
    schema = {"type": "object", "properties": parameters, "required": required}
    return {"name": name, "description": description, "input_schema": schema}


def changes(old, new):
    return tool_changes(*(read_request({"tools": tools}) for tools in (old, new)))


def renames(old, new):
    return {name: now.tool.full_name for name, now in changes(old, new).successors.items()}


@pytest.mark.parametrize(
    ("old", "new"),
    [
        (("read_file", READS), ("readFile", "Quite other words.")),
        (("read", READS), ("mcp__files__read", "Quite other words.")),
        (("files.read", READS), ("read", "")),
        (("read", READS), ("cat", READS)),
        (("save", "Writes a note."), ("write_note", "Writes a note.")),
        (("mcp__a__delete", "Delete it."), ("mcp__b__delete", "Delete it.")),
        (("read_file", "Read a file."), ("fetch_file", "Fetch a file from disk.")),
        (("search", "Search for pages."), ("search_docs", "Searches the docs for pages.")),
        (("read", ""), ("fs_read", "")),
        (("read", READS), ("cat", READS + " Long ones come in parts, so ask for each in turn.")),
        (("read", READS), ("cat", "Read a file from the disk and return all of its text.")),
    ],
)
def test_a_successor(old, new):
    assert renames([tool(*old)], [tool(*new)]) == {old[0]: new[0]}


@pytest.mark.parametrize(
    ("old", "new"),
    [
        (("read", READS), ("weather", "Tell the weather at a place.")),
        (("read", ""), ("weather", "")),
        (("read", "Does one thing."), ("delete", "Does one thing.")),
        (("read_file", "Read a file."), ("delete_file", "Delete a file.")),
        (("read_file", "Read a file."), ("read_mail", "Read a mail.")),
        (("read_file", READS), ("shred_file", READS.replace("Read", "Shred"))),
        (("read", "Read a message."), ("mark_read", "Mark a message as read.")),
        (("delete", "Delete a record."), ("delete_all", "Delete all records.")),
        (("delete", ""), ("delete_all", "")),
        (("github__add", "Add an issue on github."), ("jira__add", "Add an issue on jira.")),
    ],
)
def test_another_tool(old, new):
    found = changes([tool(*old)], [tool(*new)])
    assert (found.successors, found.removed, found.added) == ({}, (old[0],), (new[0],))


@pytest.mark.parametrize("prefix", ["mcp__files__", "fs_"])
def test_a_prefix_on_every_tool(prefix):
    names = ["read", "write", "delete", "list"]
    old, new = ([tool(start + name, "Does one thing.") for name in names] for start in ("", prefix))
    assert renames(old, new[::-1]) == {name: prefix + name for name in names}


def test_a_tool_that_was_offered_before_succeeds_none():
    found = changes([tool("read", READS), tool("fetch", READS)], [tool("fetch", READS)])
    assert (found.successors, found.removed, found.added) == ({}, ("read",), ())


def test_two_candidates_are_a_doubt():
    assert renames([tool("read")], [tool("a__read"), tool("b__read")]) == {}
    assert renames([tool("a__read"), tool("b__read")], [tool("read")]) == {}


def described(text):
    return {**TEXT, "description": text}


@pytest.mark.parametrize(
    ("old", "new", "expected"),
    [
        ({"path": TEXT}, {"name": TEXT}, {"path": "name"}),
        ({"path": TEXT, "n": NUMBER}, {"k": NUMBER, "name": TEXT}, {"path": "name", "n": "k"}),
        ({"a_b": TEXT, "c_d": TEXT}, {"cD": TEXT, "aB": TEXT}, {"a_b": "aB", "c_d": "cD"}),
        (
            {"a": described("From."), "b": described("To.")},
            {"c": described("To."), "d": described("From.")},
            {"a": "d", "b": "c"},
        ),
        ({"path": TEXT}, {"path": TEXT, "n": NUMBER, "optional": ["n"]}, {}),
        ({"path": TEXT}, {"path": TEXT, "n": NUMBER}, None),
        ({"path": TEXT}, {"path": NUMBER}, None),
        ({"path": TEXT, "n": NUMBER}, {"path": TEXT}, None),
        ({"a": TEXT, "b": TEXT}, {"c": TEXT, "d": TEXT}, None),
        ({"limit": NUMBER, "optional": ["limit"]}, {"skip": NUMBER, "optional": ["skip"]}, None),
    ],
)
def test_parameters(old, new, expected):
    found = changes([tool("read", READS, **old)], [tool("fetch", READS, **new)]).successors
    assert (found["read"].parameters if found else None) == expected


def test_a_parameter_may_be_renamed_alone():
    found = changes([tool("read", path=TEXT)], [tool("read", name=TEXT)])
    assert found.successors["read"].parameters == {"path": "name"}


def test_a_tool_may_move_into_a_namespace():
    found = changes([tool("read")], [{"type": "namespace", "name": "fs", "tools": [tool("read")]}])
    assert (found.successors["read"].tool.full_name, found.added) == ("fs.read", ())
