"""A replay of Claude Code gives replies today's names, and keeps their recorded order."""

import json
import threading
from types import SimpleNamespace

import pytest

from pytest_context.capture import reply_order
from pytest_context.capture.claude_code_replay import ClaudeCodeReplay
from pytest_context.capture.reply_order import ReplyOrder
from pytest_context.protocols.anthropic_messages import MESSAGES
from pytest_context.protocols.responses import read_reply, response_to
from pytest_context.storage.recording import Recording

FACTS = {"api": "messages", "label": "", "started_by": "", "status": 200, "content_type": ""}


def recording_of(*bodies, overlaps=None):
    recording = Recording()
    for body in bodies:
        recording.add(
            window=0, body=body, content=b"", list_fields=(), shared_fields=(), seconds=0, **FACTS
        )
    recording.overlaps = overlaps or {}
    return recording


@pytest.mark.parametrize("stream", [True, False])
def test_a_reply_gets_todays_id_and_folder(stream):
    def request(folder, agent):
        told = f"Primary working directory: {folder}\nagentId: {agent}"
        return {"system": [{"text": "You are Claude Code, a CLI."}], "messages": [told]}

    call = {
        "type": "tool_use",
        "id": "1",
        "name": "Send",
        "input": {"to": "a111111", "path": "/srv/a/log"},
    }
    body = {"role": "assistant", "content": [call], "stop_reason": "tool_use", "usage": {}}
    today = SimpleNamespace(body=request(r"C:\b", "a222222"), hold_reply=None)
    response = ClaudeCodeReplay(recording_of(request("/srv/a", "a111111"))).adapt(
        0,
        SimpleNamespace(http=today, request=today),
        response_to({"stream": stream}, MESSAGES, body),
    )
    [made] = read_reply(MESSAGES, response).message.tool_calls
    assert json.loads(made.text) == {"to": "a222222", "path": r"C:\b/log"}


@pytest.fixture
def order(monkeypatch):
    """Call 1 ran beside call 0, and call 2 was made after both had ended."""
    monkeypatch.setattr(reply_order, "_SECONDS_TO_ACT", 0)
    return ReplyOrder(recording_of({}, {}, {}, overlaps={1: 1}), [0, 1, 2])


@pytest.mark.parametrize(("early", "late"), [(1, 0), (0, 1)], ids=["a reply", "a request"])
def test_a_reply_waits_for_what_came_before_it(order, early, late):
    is_waiting, wait = threading.Event(), order._changed.wait
    order._changed.wait = lambda timeout: (is_waiting.set(), wait(timeout))
    held = threading.Thread(target=order.wait, args=[early])
    held.start()
    assert is_waiting.wait(20)
    order.wait(late)
    held.join()
    order.wait(2)
    assert not order._is_abandoned


def test_a_call_that_never_comes_is_waited_for_once(order, monkeypatch):
    monkeypatch.setattr(reply_order, "_GRACE_SECONDS", 0)
    order.wait(1)
    monkeypatch.setattr(reply_order, "_GRACE_SECONDS", 60)
    order._changed.wait = lambda timeout: pytest.fail("it waited again")
    order.wait(2)
