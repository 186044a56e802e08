"""The spans that real frameworks and SDKs emit, against what the scripted model reported."""

import json

import pytest
from opentelemetry import trace
from opentelemetry.sdk.trace import TracerProvider
from opentelemetry.sdk.trace.export import SimpleSpanProcessor
from opentelemetry.sdk.trace.export.in_memory_span_exporter import InMemorySpanExporter

import pytest_context
from pytest_context.cli import main
from tests.support.model import tokens, tool_use

SYSTEM = "Answer from the ship's log."


def lead_and_reader(body):
    said = json.dumps(body["messages"])
    if body["tools"][0]["name"] == "ask":
        return "Done." if "In March" in said else [tool_use("ask", question="When was land seen?")]
    return "In March." if "Calm sea" in said else [tool_use("read", page="9")]


def read(page: str) -> str:
    """Read a page of the log."""
    return "Calm sea, and no land in sight today. " * 100


def on_pydantic_ai(include_content=True):
    from pydantic_ai import Agent
    from pydantic_ai.models.instrumented import InstrumentationSettings

    async def ask(question: str) -> str:
        """Ask the reader."""
        return (await reader.run(question)).output

    reader = Agent("anthropic:claude-test", name="reader", instructions=SYSTEM, tools=[read])
    lead = Agent("anthropic:claude-test", name="lead", instructions="Delegate.", tools=[ask])
    reader.instrument = lead.instrument = InstrumentationSettings(include_content=include_content)
    lead.run_sync("When?")


def on_strands():
    from strands import Agent, tool
    from strands.models.anthropic import AnthropicModel

    def agent(name, function):
        model = AnthropicModel(model_id="claude-test", max_tokens=99)
        tools = [tool(function)]
        return Agent(model, name=name, system_prompt=SYSTEM, tools=tools, callback_handler=None)

    def ask(question: str) -> str:
        """Ask the reader."""
        return str(agent("reader", read)(question))

    agent("lead", ask)("When?")


@pytest.fixture(scope="module")
def provider():
    """A process can set only one."""
    trace.set_tracer_provider(TracerProvider())
    return trace.get_tracer_provider()


@pytest.fixture
def exporter(provider, model):
    model.script = lead_and_reader
    exporter = InMemorySpanExporter()
    provider.add_span_processor(SimpleSpanProcessor(exporter))
    yield exporter
    exporter.shutdown()


@pytest.mark.parametrize("run", [on_pydantic_ai, on_strands])
def test_each_call_counts_once_in_its_agents_window(exporter, model, run):
    run()
    loaded = pytest_context.load(exporter.get_finished_spans())
    assert [call.context for call in loaded.calls] == list(map(tokens, model.requests))
    lead, reader = loaded.windows
    assert [(each.name, len(each.calls)) for each in (lead, reader)] == [("lead", 2), ("reader", 2)]
    assert reader.calls[-1].parts.tool_results_by_name["read"] > 800


def test_a_result_that_the_spans_leave_out_does_not_pass_as_small(exporter, tmp_path, capsys):
    on_pydantic_ai(include_content=False)
    path = tmp_path / "console.txt"
    path.write_text("".join(span.to_json() for span in exporter.get_finished_spans()))
    assert main(["audit", str(path), "--max-peak", "2000", "--max-calls", "4"]) == 0
    assert main(["audit", str(path), "--max-tool-results", "500"]) == 1
    assert "tool results may be up to" in capsys.readouterr().out
