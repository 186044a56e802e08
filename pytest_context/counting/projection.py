"""The size of a changed request: the recorded call, less what left, plus what came."""

from collections.abc import Mapping

from pytest_context.counting.pieces import moved
from pytest_context.trace import Parts, hidden_tool_prompt, largest_result_tool


def project(recorded: Parts, before: Parts, after: Parts) -> Parts:
    """`before` and `after` are one counter's figures for the recorded and the new request."""
    tools = _by_name(recorded.tools_by_name, before.tools_by_name, after.tools_by_name)
    results = _by_name(
        recorded.tool_results_by_name, before.tool_results_by_name, after.tool_results_by_name
    )
    # What a server tool returned within the recorded call is in neither request.
    for name, figure in recorded.tool_results_by_name.items():
        if name not in before.tool_results_by_name:
            results.setdefault(name, figure)
    system = moved(recorded.system - recorded.inferred, before.system, after.system)
    tool_prompt = moved(
        hidden_tool_prompt(recorded), hidden_tool_prompt(before), hidden_tool_prompt(after)
    )
    largest, tool = _largest(recorded, before, after, results)
    return Parts(
        system=system + recorded.inferred,
        tools=tool_prompt + sum(tools.values()),
        history=moved(recorded.history, before.history, after.history),
        tool_results=sum(results.values()),
        tools_by_name=tools,
        tool_results_by_name=results,
        largest_tool_result=largest,
        inferred=recorded.inferred,
        _largest_result_tool=tool,
    )


def _by_name(
    recorded: Mapping[str, int], before: Mapping[str, int], after: Mapping[str, int]
) -> dict[str, int]:
    if before == after:
        return dict(recorded)
    return {n: moved(recorded.get(n, 0), before.get(n, 0), size) for n, size in after.items()}


def _largest(
    recorded: Parts, before: Parts, after: Parts, results: Mapping[str, int]
) -> tuple[int, str]:
    size, tool = after.largest_tool_result, largest_result_tool(after)
    if (size, tool) == (before.largest_tool_result, largest_result_tool(before)):
        size, tool = recorded.largest_tool_result, largest_result_tool(recorded)
    elif tool == largest_result_tool(before) == largest_result_tool(recorded):
        size = moved(recorded.largest_tool_result, before.largest_tool_result, size)
    if tool not in results:
        size, tool = after.largest_tool_result, largest_result_tool(after)
    return min(size, results.get(tool, 0)), tool
