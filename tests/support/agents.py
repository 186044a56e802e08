"""Small agents, written as users write them, and scripts for the model behind them."""

import json

from tests.support.model import text_of, tool_use

MODEL = "claude-sonnet-4-6"
TOPICS = ("route", "crew", "funding")


def tool(name, *arguments):
    properties = {argument: {"type": "string"} for argument in arguments}
    schema = {"type": "object", "properties": properties, "required": list(arguments)}
    return {"name": name, "description": f"The {name} tool.", "input_schema": schema}


def document(topic, sentences=40):
    lines = (
        f"Entry {n} on the {topic} lists {topic}{n} beside item {n * 7}." for n in range(sentences)
    )
    return f"[doc-{topic}] " + " ".join(lines)


def finding(topic):
    return f"- The {topic} was settled early in {topic}ville, say the records [doc-{topic}]"


def ask(client, text, **request):
    messages = [{"role": "user", "content": text}]
    reply = client.messages.create(model=MODEL, max_tokens=200, messages=messages, **request)
    return reply.content[0].text


def loop(client, task, tools, *, system="Be brief.", messages=(), edit=list):
    """A tool loop that only appends, unless `edit` cuts its history. Returns the messages."""
    messages = [*messages, {"role": "user", "content": task}]
    while True:
        messages = edit(messages)
        reply = client.messages.create(
            model=MODEL,
            max_tokens=200,
            system=system,
            tools=[tool(name, "topic") for name in tools],
            messages=messages,
        )
        messages.append({"role": "assistant", "content": [b.to_dict() for b in reply.content]})
        uses = [block for block in reply.content if block.type == "tool_use"]
        if not uses:
            return messages
        results = [
            {"type": "tool_result", "tool_use_id": use.id, "content": tools[use.name](**use.input)}
            for use in uses
        ]
        messages.append({"role": "user", "content": results})


def answer(messages):
    return text_of(messages[-1])


def reads(times):
    """A script that calls `read` this many times in all, and then answers."""
    done = iter(range(times))

    def script(body):
        if not body.get("tools"):
            return "In short, several entries were read and nothing is settled yet."
        number = next(done, None)
        return "All is read." if number is None else [tool_use("read", topic=f"part{number}")]

    return script


def team(body):
    """A script for a lead that delegates each topic, and for workers that read and report."""
    offered = {each["name"]: each for each in body.get("tools", ())}
    last = body["messages"][-1]
    has_result = "tool_result" in json.dumps(last)
    if "delegate" in offered and not has_result:
        return [tool_use("delegate", topic=f"Research the {topic}.") for topic in TOPICS]
    brief = [m for m in body["messages"] if m["role"] == "user" and "Research the" in text_of(m)]
    topic = next((t for t in TOPICS if brief and f"Research the {t}" in text_of(brief[-1])), None)
    if "delegate" in offered or topic is None or "Write" in text_of(body.get("system")):
        return "The report is written, with all three parts in order."
    if "read" in offered and not has_result:
        return [
            {"type": "text", "text": f"Let me look up the {topic}."},
            tool_use("read", topic=topic),
        ]
    return finding(topic)
