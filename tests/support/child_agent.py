"""An agent with one tool, on Anthropic's API. Each line of its input is a task, as JSON."""

import json
import os
import sys
from http.client import HTTPConnection
from urllib.parse import urlsplit

TOPIC = {"type": "object", "properties": {"topic": {"type": "string"}}, "required": ["topic"]}
TOOLS = [{"name": "read", "description": "Read about a topic.", "input_schema": TOPIC}]


def research(task, sentences=40):
    base = urlsplit(os.environ["ANTHROPIC_BASE_URL"])
    headers = {"x-api-key": os.environ["ANTHROPIC_API_KEY"], "x-team": "harbour-office"}
    messages = [{"role": "user", "content": task}]
    while True:
        body = {"model": "claude-test", "max_tokens": 99, "tools": TOOLS, "messages": messages}
        connection = HTTPConnection(base.netloc)
        connection.request("POST", f"{base.path}/v1/messages", json.dumps(body), headers)
        response = connection.getresponse()
        reply = json.load(response)
        if response.status != 200:
            return f"HTTP {response.status}: {reply['error']['message']}"
        calls = [block for block in reply["content"] if block["type"] == "tool_use"]
        if not calls:
            return reply["content"][0]["text"]
        text = " ".join(f"Fact {number} is about the voyage." for number in range(sentences))
        results = [{"type": "tool_result", "tool_use_id": c["id"], "content": text} for c in calls]
        messages.append({"role": "assistant", "content": reply["content"]})
        messages.append({"role": "user", "content": results})


if __name__ == "__main__":
    for line in sys.stdin:
        print(json.dumps(research(**json.loads(line))), flush=True)
