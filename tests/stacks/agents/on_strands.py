from archive import SYSTEM, URL, Report, read
from strands import Agent, tool
from strands.models import BedrockModel

MODEL = BedrockModel(
    model_id="us.anthropic.claude-sonnet-4-6", region_name="us-east-1", endpoint_url=URL
)


def agent(*tools, system=SYSTEM):
    return Agent(MODEL, tools=list(map(tool, tools)), system_prompt=system, callback_handler=None)


def research(input: str) -> str:
    """Research a topic."""
    return str(agent(read)(input)).strip()


def report(task):
    return agent(read)(task, structured_output_model=Report).structured_output


def lead(task):
    return str(agent(research, system="You lead the research.")(task)).strip()
