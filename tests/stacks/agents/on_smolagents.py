from archive import URL, read
from smolagents import OpenAIServerModel, ToolCallingAgent, tool

MODEL = OpenAIServerModel("gpt-4o", api_base=f"{URL}/v1")


def research(input: str) -> str:
    """Research a topic.

    Args:
        input: The task.
    """
    return str(ToolCallingAgent([tool(read)], MODEL, verbosity_level=0).run(input))


def lead(task):
    return str(ToolCallingAgent([tool(research)], MODEL, verbosity_level=0).run(task))
