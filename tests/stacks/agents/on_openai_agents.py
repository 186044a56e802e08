from agents import Agent, OpenAIResponsesModel, Runner, function_tool
from archive import SYSTEM, URL, Report, read
from openai import AsyncOpenAI

MODEL = OpenAIResponsesModel("gpt-5", AsyncOpenAI(base_url=f"{URL}/v1"))
RESEARCHER = Agent("researcher", instructions=SYSTEM, model=MODEL, tools=[function_tool(read)])


def research(task):
    return Runner.run_sync(RESEARCHER, task).final_output


def report(task):
    return Runner.run_sync(RESEARCHER.clone(output_type=Report), task).final_output


def lead(task):
    tools = [RESEARCHER.as_tool("research", "Research a topic.")]
    leader = Agent("lead", instructions="You lead the research.", model=MODEL, tools=tools)
    return Runner.run_sync(leader, task).final_output
