"""One tool loop, written for Gemini's SDK and for Bedrock's. Neither is given credentials."""

import asyncio
import json
import os
import ssl

import botocore.loaders
import botocore.session
from botocore.config import Config
from google import genai

GEMINI, CLAUDE = "gemini-2.5-flash", "us.anthropic.claude-sonnet-4-6"
TASK = "Read pages 1 and 2."
SCHEMA = {"type": "object", "properties": {"page": {"type": "integer"}}}

# Each client would otherwise load the same certificates, or the same descriptions of AWS, again.
_TLS, _LOADER = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT), botocore.loaders.create_loader()
_WITHOUT_CERTIFICATES = {"client_args": {"verify": _TLS}, "async_client_args": {"ssl": _TLS}}


def hide_credentials(monkeypatch, tmp_path):
    """Nothing of this machine's can be found, and no metadata service is asked."""
    for name in list(os.environ):
        if name.startswith(("AWS_", "AZURE_", "GEMINI_", "GOOGLE_", "ANTHROPIC_FOUNDRY_")):
            monkeypatch.delenv(name)
    for name in ("AWS_CONFIG_FILE", "AWS_SHARED_CREDENTIALS_FILE", "BOTO_CONFIG"):
        monkeypatch.setenv(name, str(tmp_path / "absent"))
    # Google's library stops at this missing file, before it would ask its metadata service.
    monkeypatch.setenv("GOOGLE_APPLICATION_CREDENTIALS", str(tmp_path / "absent"))
    monkeypatch.setenv("AWS_EC2_METADATA_DISABLED", "true")


def gemini_client(url, **options):
    return genai.Client(http_options={"base_url": url, **_WITHOUT_CERTIFICATES}, **options)


def bedrock_client(url):
    config = Config(retries={"total_max_attempts": 1})
    session = botocore.session.get_session()
    session.register_component("data_loader", _LOADER)
    return session.create_client("bedrock-runtime", "us-east-1", endpoint_url=url, config=config)


def gemini_agent(url, read, *, stream=False, name="read", model=GEMINI, aio=False, **options):
    declaration = {"name": name, "description": "Read a page.", "parameters": SCHEMA}
    config = {
        "system_instruction": "Be brief.",
        "tools": [{"function_declarations": [declaration]}],
    }

    async def send(chat, message):
        if not aio:
            return (
                list(chat.send_message_stream(message)) if stream else [chat.send_message(message)]
            )
        if stream:
            return [chunk async for chunk in await chat.send_message_stream(message)]
        return [await chat.send_message(message)]

    async def run(client):
        chat, message = (
            (client.aio if aio else client).chats.create(model=model, config=config),
            TASK,
        )
        async with client.aio:
            while True:
                chunks = await send(chat, message)
                calls = [call for chunk in chunks for call in chunk.function_calls or ()]
                if not calls:
                    return "".join(chunk.text or "" for chunk in chunks)
                answer = genai.types.Part.from_function_response
                message = [answer(name=c.name, response={"result": read(**c.args)}) for c in calls]

    with gemini_client(url, **options) as client:
        return asyncio.run(run(client))


def bedrock_agent(url, read, *, stream=False, name="read", model=CLAUDE, marker=()):
    client, messages = bedrock_client(url), [{"role": "user", "content": [{"text": TASK}]}]
    spec = {"name": name, "description": "Read a page.", "inputSchema": {"json": SCHEMA}}
    fixed = {"system": [{"text": "Be brief."}], "toolConfig": {"tools": [{"toolSpec": spec}]}}
    while True:
        last = {**messages[-1], "content": [*messages[-1]["content"], *marker]}
        request = {"modelId": model, "messages": [*messages[:-1], last], **fixed}
        if stream:
            content = _accumulated(client.converse_stream(**request)["stream"])
        else:
            content = client.converse(**request)["output"]["message"]["content"]
        calls = [block["toolUse"] for block in content if "toolUse" in block]
        if not calls:
            return content[0]["text"]
        results = [
            {"toolResult": {"toolUseId": c["toolUseId"], "content": [{"text": read(**c["input"])}]}}
            for c in calls
        ]
        messages += [
            {"role": "assistant", "content": content},
            {"role": "user", "content": results},
        ]


def _accumulated(events):
    content, call, text = [], None, ""
    for event in events:
        if start := event.get("contentBlockStart"):
            call = start["start"]["toolUse"]
        elif piece := event.get("contentBlockDelta"):
            text += piece["delta"]["toolUse"]["input"] if call else piece["delta"]["text"]
        elif "contentBlockStop" in event:
            content.append(
                {"toolUse": {**call, "input": json.loads(text)}} if call else {"text": text}
            )
            call, text = None, ""
    return content
