import json

import litellm
from archive import SYSTEM, URL, Report, read


def loop(task, function, argument, system=SYSTEM, **options):
    parameters = {"type": "object", "properties": {argument: {"type": "string"}}}
    definition = {"name": function.__name__, "parameters": {**parameters, "required": [argument]}}
    messages = [{"role": "system", "content": system}, {"role": "user", "content": task}]
    while True:
        reply = litellm.completion(
            "anthropic/claude-sonnet-4-6",
            messages,
            api_base=URL,
            tools=[{"type": "function", "function": definition}],
            **options,
        )
        message = reply.choices[0].message
        if not message.tool_calls:
            return message.content
        messages.append(message)
        for call in message.tool_calls:
            result = function(**json.loads(call.function.arguments))
            messages.append({"role": "tool", "tool_call_id": call.id, "content": result})


def research(input):
    return loop(input, read, "topic")


def report(task):
    return Report.model_validate_json(loop(task, read, "topic", response_format=Report))


def lead(task):
    return loop(task, research, "input", "You lead the research.")
