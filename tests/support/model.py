"""A scripted model behind the Anthropic, OpenAI, Gemini and Bedrock APIs, on loopback.

Its token counts are a quarter of the characters: they exercise the accounting and say nothing
about a real tokenizer.
"""

import gzip
import itertools
import json
import threading
from contextlib import suppress
from dataclasses import dataclass, field
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

from tests.support import replies
from tests.support.as_messages import as_messages

AWS_EVENTS = "application/vnd.amazon.eventstream"


@dataclass
class Raw:
    """A response sent as it is. `body` is JSON data, text, or an iterable of byte chunks."""

    body: object
    status: int = 200
    content_type: str = "application/json"
    headers: dict = field(default_factory=dict)


def error(status, message, kind="api_error"):
    body = {"type": "error", "error": {"type": kind, "message": message}}
    return Raw(body, status, headers={"retry-after-ms": "1"})


def overflow():
    return error(400, "prompt is too long: 250000 tokens > 200000 maximum", "invalid_request_error")


def aws_error(status, message, kind="ValidationException"):
    """Bedrock names the kind in a header alone."""
    return Raw({"message": message}, status, headers={"x-amzn-ErrorType": f"{kind}:http://aws/"})


def tool_use(name, **arguments):
    """A block for a script to return. The server gives it an id."""
    return {"type": "tool_use", "name": name, "input": arguments}


def tokens(body):
    """The input tokens that the scripted model reports for a request."""
    read = [body.get(key) for key in ("system", "instructions", "tools", "messages", "input")]
    return len(json.dumps([part for part in read if part])) // 4


def text_of(content):
    """All the text in a message's content, tool results included."""
    if isinstance(content, list):
        return "\n".join(text_of(block) for block in content)
    if isinstance(content, dict):
        return text_of(content.get("text") or content.get("content") or "")
    return content or ""


def obliging(body):
    """Call the first tool once; then answer with the first line of the last message."""
    if schema := body.get("output_config", {}).get("format", {}).get("schema"):
        fields = schema["properties"].items()
        return json.dumps({k: 1 if v.get("type") == "number" else "Fine." for k, v in fields})
    messages = body.get("messages") or []
    if body.get("tools") and '"tool_result"' not in json.dumps(messages):
        tool = body["tools"][0]
        names = tool.get("input_schema", {}).get("required", [])
        return [tool_use(tool["name"], **dict.fromkeys(names, "doc-1"))]
    return text_of(messages[-1:]).strip().partition("\n")[0][:200] or "Done."


class ScriptedModel:
    """`script(body)` returns text, a list of Anthropic content blocks, or a `Raw` response.

    `requests` holds each body as it arrived. A script sees server-held threads filled in, and
    a request to Gemini or to Converse in the shape of one to Anthropic.
    """

    def __init__(self, script=obliging):
        self.script = script
        self.requests = []
        self._ids = itertools.count(1)
        self._threads = {}
        self._server = ThreadingHTTPServer(("127.0.0.1", 0), _Handler)
        self._server.model = self
        self.url = f"http://127.0.0.1:{self._server.server_port}"

    def __enter__(self):
        threading.Thread(target=self._server.serve_forever, args=(0.005,), daemon=True).start()
        return self

    def __exit__(self, *_):
        self._server.shutdown()
        self._server.server_close()

    def respond(self, target, body):
        self.requests.append(body)
        path, _, query = target.partition("?")
        body = as_messages(path, query, body)
        if path.endswith("count_tokens"):
            return Raw({"input_tokens": tokens(body)})
        if path.endswith((":countTokens", "/count-tokens")):
            name = "totalTokens" if path.endswith("Tokens") else "inputTokens"
            return Raw({name: len(json.dumps(body)) // 4})
        if previous := (body.get("thread") or {}).get("previous_message_id"):
            held = self._threads[previous]
            body = {**held, **body, "messages": held["messages"] + body["messages"]}
        answer = self.script(body)
        if isinstance(answer, Raw):
            return answer
        blocks = [{"type": "text", "text": answer}] if isinstance(answer, str) else answer
        blocks = [
            {"id": f"toolu_{next(self._ids):04}", **block} if block["type"] == "tool_use" else block
            for block in blocks
        ]
        message_id = f"msg_{next(self._ids):04}"
        if body.get("thread"):
            said = {"role": "assistant", "content": blocks}
            self._threads[message_id] = {**body, "messages": [*body["messages"], said]}
        usage = tokens(body), max(1, len(json.dumps(blocks)) // 4)
        reply = replies.for_path(path)(message_id, body, blocks, *usage)
        if path.endswith("/invoke-with-response-stream"):
            data = (line for line in reply.splitlines() if line.startswith("data: "))
            reply = [replies.aws_frame(line.removeprefix("data: ")) for line in data]
        if isinstance(reply, list):
            return Raw(reply, content_type=AWS_EVENTS)
        is_sse = body.get("stream") and not reply.startswith("[")
        return Raw(reply, content_type="text/event-stream") if is_sse else Raw(reply)


class _Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def handle(self):
        # A client that is dropped without being closed resets its idle connection.
        with suppress(ConnectionError):
            super().handle()

    def do_POST(self):
        sent = self.rfile.read(int(self.headers.get("content-length", 0))) or b"{}"
        body = json.loads(gzip.decompress(sent) if "content-encoding" in self.headers else sent)
        raw = self.server.model.respond(self.path, body)
        chunks = json.dumps(raw.body) if isinstance(raw.body, dict) else raw.body
        self.send_response(raw.status)
        headers = {"content-type": raw.content_type, "transfer-encoding": "chunked", **raw.headers}
        for name, value in headers.items():
            self.send_header(name, value)
        try:
            self.end_headers()
            for chunk in [chunks.encode()] if isinstance(chunks, str) else chunks:
                self.wfile.write(b"%x\r\n%b\r\n" % (len(chunk), chunk))
            self.wfile.write(b"0\r\n\r\n")
        except ConnectionError:
            self.close_connection = True

    do_GET = do_POST

    def log_message(self, *_):
        pass
