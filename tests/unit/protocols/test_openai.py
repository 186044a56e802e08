from pytest_context.protocols.anthropic import read_request
from pytest_context.protocols.openai import translate_request

TASK = {"role": "user", "content": "Find the berth."}


def read(**body):
    return read_request(translate_request({"model": "gpt-5.5", **body}))


def function(name, **fields):
    return {"type": "function", "name": name, "description": f"About {name}.", **fields}


def namespace(name, *tools):
    return {"type": "namespace", "name": name, "description": f"All of {name}.", "tools": tools}


def additional(*tools):
    return {"type": "additional_tools", "role": "developer", "tools": tools}


def names(tools):
    return [tool.name for tool in tools]


def test_a_namespace_is_its_heading_and_each_of_its_tools():
    tools = [namespace("crm", function("find"), function("merge", defer_loading=True))]
    heading, find = read(input=[TASK], tools=tools).tools
    assert (heading.name, find.name) == ("crm", "find")
    assert "All of crm." in heading.text
    assert "About find." in find.text


def test_additional_tools_at_the_start_are_the_requests_own():
    rules = {"role": "developer", "content": "Be brief."}
    tools = [function("wait"), namespace("crm", function("find"))]
    as_item = read(input=[additional(*tools), rules, TASK])
    assert as_item.role == read(input=[rules, TASK], tools=tools).role
    assert as_item.history.length == 1


def test_additional_tools_later_on_join_the_others_whatever_their_names():
    later = additional(namespace("billing", function("find")))
    prompt = read(input=[TASK, later], tools=[namespace("crm", function("find"))])
    assert names(prompt.declared_tools) == ["crm", "find"]
    assert names(prompt.tools) == ["crm", "find", "billing", "find"]


def test_a_tool_search_loads_what_it_found():
    found = namespace("crm", function("find", defer_loading=True))
    search = {"type": "tool_search_call", "call_id": "c", "arguments": {"query": "find"}}
    output = {"type": "tool_search_output", "call_id": "c", "tools": [found]}
    assert names(read(input=[TASK], tools=[found]).tools) == ["crm"]
    assert names(read(input=[TASK, search, output], tools=[found]).tools) == ["crm", "find"]
