"""Builders that the tests of the transcript readers share."""

import json

import pluggy

from pytest_context import hooks
from pytest_context.transcripts.loading import READERS, read_transcripts


def read(*sources, plugins=()):
    manager = pluggy.PluginManager("pytest")
    manager.add_hookspecs(hooks)
    for plugin in (*READERS, *plugins):
        manager.register(plugin)
    return read_transcripts(sources, manager.hook)


def save(path, rows):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text("".join(json.dumps(row) + "\n" for row in rows), encoding="utf-8")
    return path


def contexts(conversation):
    return [turn.usage and turn.usage.context for turn in conversation.turns]


def texts(exchange):
    return exchange.prompt.texts()


def user(content):
    return {"role": "user", "content": content}


def assistant(content, **fields):
    return {"role": "assistant", "content": content, **fields}


def tool_use(call_id, name="Read", **arguments):
    return {"type": "tool_use", "id": call_id, "name": name, "input": arguments}


def tool_result(call_id, content):
    return {"type": "tool_result", "tool_use_id": call_id, "content": content}


def row(kind, uuid, parent, **fields):
    return {"type": kind, "uuid": uuid, "parentUuid": parent, "sessionId": "session", **fields}


def user_row(uuid, parent, content, **fields):
    return row("user", uuid, parent, message=user(content), **fields)


def reply_row(uuid, parent, context, content="Done.", *, message_id=None, output=5, **fields):
    usage = {"input_tokens": context, "output_tokens": output}
    message = assistant(content, id=message_id or f"msg_{uuid}", model="claude-x", usage=usage)
    return row("assistant", uuid, parent, message=message, **fields)
