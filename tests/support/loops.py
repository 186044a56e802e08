"""One tool loop on each API, through its SDK, streamed or not."""

import json

import anthropic
import openai

from tests.support.agents import MODEL


def tool(name, parameter="topic", description="Read a page on a topic."):
    properties = {parameter: {"type": "string"}}
    schema = {"type": "object", "properties": properties, "required": [parameter]}
    return {"name": name, "description": description, "parameters": schema}


def messages_loop(tools, run, stream=False):
    """`run(name, arguments)` stands for every tool. Returns the answer."""
    offered = [
        {"name": t["name"], "description": t["description"], "input_schema": t["parameters"]}
        for t in tools
    ]
    history = [{"role": "user", "content": "Read the manual."}]
    request = {"model": MODEL, "max_tokens": 99, "tools": offered, "messages": history}
    with anthropic.Anthropic() as client:
        while True:
            if stream:
                with client.messages.stream(**request) as events:
                    content = events.get_final_message().content
            else:
                content = client.messages.create(**request).content
            results = [
                {"type": "tool_result", "tool_use_id": b.id, "content": run(b.name, b.input)}
                for b in content
                if b.type == "tool_use"
            ]
            if not results:
                return content[0].text
            history.append({"role": "assistant", "content": [b.to_dict() for b in content]})
            history.append({"role": "user", "content": results})


def chat_loop(tools, run, stream=False):
    offered = [{"type": "function", "function": each} for each in tools]
    history = [{"role": "user", "content": "Read the manual."}]
    request = {"model": "gpt-5", "tools": offered, "messages": history}
    with openai.OpenAI() as client:
        while True:
            if stream:
                options = {"include_usage": True}
                with client.chat.completions.stream(**request, stream_options=options) as events:
                    said = events.get_final_completion().choices[0].message
            else:
                said = client.chat.completions.create(**request).choices[0].message
            if not said.tool_calls:
                return said.content
            history.append(said.to_dict())
            for call in said.tool_calls:
                result = run(call.function.name, json.loads(call.function.arguments))
                history.append({"role": "tool", "tool_call_id": call.id, "content": result})


def responses_loop(tools, run, stream=False):
    history = [{"role": "user", "content": "Read the manual."}]
    offered = [{"type": "function", **each} for each in tools]
    request = {"model": "gpt-5", "tools": offered, "input": history}
    with openai.OpenAI() as client:
        while True:
            if stream:
                with client.responses.stream(**request) as events:
                    reply = events.get_final_response()
            else:
                reply = client.responses.create(**request)
            calls = [item for item in reply.output if item.type == "function_call"]
            if not calls:
                return reply.output_text
            history += [item.to_dict() for item in reply.output]
            for call in calls:
                result = {"output": run(call.name, json.loads(call.arguments))}
                history.append({"type": "function_call_output", "call_id": call.call_id, **result})


LOOPS = [messages_loop, chat_loop, responses_loop]


def in_turn(*answers):
    """A script that gives these answers, one after another."""
    remaining = iter(answers)
    return lambda _: next(remaining)
