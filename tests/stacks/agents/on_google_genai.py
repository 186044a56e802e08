from archive import SYSTEM, URL, Report, read
from google import genai

CLIENT = genai.Client(http_options={"base_url": URL})


def ask(task, **config):
    return CLIENT.models.generate_content(model="gemini-2.5-flash", contents=task, config=config)


def research(input: str) -> str:
    """Research a topic."""
    return ask(input, system_instruction=SYSTEM, tools=[read]).text


def report(task):
    form = {"response_mime_type": "application/json", "response_schema": Report}
    return ask(task, tools=[read], **form).parsed


def lead(task):
    return ask(task, system_instruction="You lead the research.", tools=[research]).text
