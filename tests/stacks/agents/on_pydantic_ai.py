import os

from archive import SYSTEM, URL, Report, read
from pydantic_ai import Agent

os.environ["ANTHROPIC_BASE_URL"] = URL
MODEL = "anthropic:claude-sonnet-4-6"
RESEARCHER = Agent(MODEL, instructions=SYSTEM, tools=[read])


def research(task):
    return RESEARCHER.run_sync(task).output


def report(task):
    return RESEARCHER.run_sync(task, output_type=Report).output


def lead(task):
    async def research(input: str) -> str:
        """Research a topic."""
        return (await RESEARCHER.run(input)).output

    return (
        Agent(MODEL, instructions="You lead the research.", tools=[research]).run_sync(task).output
    )
