"""Calls that are easy to overlook: in the background, in flight, cancelled, or to a fake."""

import asyncio
import threading
import time
from contextlib import suppress

import anthropic
import httpx
import openai
import pytest
from langchain.agents import create_agent
from langchain_core.language_models import GenericFakeChatModel
from langchain_core.messages import AIMessage, ToolMessage
from langchain_core.tools import StructuredTool

from pytest_context import ContextRegression, excluded
from tests.support import replies
from tests.support.agents import ask, document
from tests.support.model import Raw, overflow

LONG = [{"role": "user", "content": document("route", 200)}]


def test_a_background_response_is_measured_when_it_has_been_fetched(model, observe):
    queued = {"id": "resp_1", "object": "response", "status": "queued", "output": []}
    blocks = [{"type": "text", "text": "West."}]
    done = replies.for_path("/responses")("resp_1", {"model": "m"}, blocks, 90_000, 700)
    answers = iter([queued, {**queued, "status": "in_progress"}, {**done, "id": "resp_1"}])
    model.script = lambda body: Raw(next(answers))
    for mode, spent in (("record", 90_700), ("replay", 0)):
        with observe(mode) as seen, openai.OpenAI() as client:
            client.responses.create(model="m", input="Research it.", background=True)
            client.responses.retrieve("resp_1")
            assert "1 call with background=True" in seen.gap(loaded_calls=0).headline
            client.responses.retrieve("resp_1")
        assert (seen.gap(loaded_calls=0), seen.spend.tokens) == (None, spent)
        assert (len(seen.trace.calls), seen.trace.total_tokens) == (1, 90_700)


@pytest.fixture
def slow_model(model):
    """Answers some time after `arrived` is set."""
    model.arrived = threading.Event()

    def script(body):
        model.arrived.set()
        time.sleep(0.6)
        return "Late."

    model.script = script
    return model


def test_a_call_in_flight_is_estimated_and_then_waited_for(slow_model, client, observe):
    with observe("record") as seen:
        threading.Thread(target=ask, args=(client, document("route", 200))).start()
        slow_model.arrived.wait()
        [conversation] = seen.scope.conversations()
        assert seen.meter.weigh(conversation.turns)[0].context > 2_000
    assert (seen.trace.source, len(seen.scope.recording.calls)) == ("reported", 1)


def test_a_trial_waits_for_its_calls_too(slow_model, client, observe):
    with observe() as seen, next(seen.attempts("a/0-0", max_calls=5)) as attempt:
        threading.Thread(target=ask, args=(client, "Hello")).start()
        slow_model.arrived.wait()
        attempt.finish()
    assert attempt.trace().source == "reported"


def test_a_stream_that_another_thread_has_abandoned_is_not_waited_for(model, observe):
    opened, over = threading.Event(), threading.Event()

    def abandon():
        request = {"model": "m", "messages": LONG, "stream": True}
        with httpx.stream("POST", f"{model.url}/v1/messages", json=request):
            opened.set()
            over.wait(20)
            over.set()

    with observe() as seen:
        threading.Thread(target=abandon).start()
        opened.wait()
    assert (over.is_set(), len(seen.trace.calls)) == (False, 1)
    over.set()


def test_a_cancelled_call_counts_at_its_estimated_size(slow_model, observe):
    async def give_up():
        async with anthropic.AsyncAnthropic() as client:
            call = asyncio.ensure_future(
                client.messages.create(model="m", max_tokens=9, messages=LONG)
            )
            await asyncio.to_thread(slow_model.arrived.wait)
            call.cancel()
            with suppress(asyncio.CancelledError):
                await call

    with observe() as seen:
        asyncio.run(give_up())
    assert (seen.trace.source, seen.spend.tokens) == ("estimated", seen.trace.peak)
    assert seen.trace.peak > 2_000


def test_an_excluded_call_is_spend_and_is_replayed_outside_the_trace(model, client, observe):
    spent = []
    for mode in ("record", "replay"):
        with observe(mode) as seen:
            ask(client, "Hello")
            with excluded():
                (thread := threading.Thread(target=ask, args=(client, document("crew")))).start()
                thread.join()
        assert seen.trace.total_tokens < 50
        spent.append(seen.spend.tokens)
    assert (spent[0] > 400, spent[1], len(model.requests)) == (True, 0, 2)


def _search(query: str):
    return "Found."


search = StructuredTool.from_function(_search, name="search", description=document("search"))


class Forgetful(GenericFakeChatModel):
    def bind_tools(self, tools, **options):
        return self


def searching():
    call = {"name": "search", "args": {"query": "route"}, "id": "a"}
    return iter([AIMessage("", tool_calls=[call]), "Done."])


@pytest.mark.parametrize("defined", ["before", "during", "during, with options"])
def test_the_tools_that_a_fake_drops_are_measured(defined, observe):
    original = Forgetful.bind_tools
    with observe() as seen:

        class Later(GenericFakeChatModel):
            def bind_tools(self, tools, **options):
                return self if defined == "during" else self.bind(**options)

        fake = (Forgetful if defined == "before" else Later)(messages=searching())
        create_agent(fake, [search]).invoke({"messages": ["Go."]})
    assert [call.parts.tools_by_name["search"] > 400 for call in seen.trace.calls] == [True, True]
    assert (seen.gap(loaded_calls=0), Forgetful.bind_tools) == (None, original)


def test_a_fake_that_dropped_its_tools_before_the_test_is_a_gap(observe):
    bound = Forgetful(messages=searching()).bind_tools([search])
    with observe() as seen:
        bound.invoke("Go.")
    assert "`Forgetful` drops the tools" in seen.gap(loaded_calls=0).headline


def test_a_fake_that_was_given_no_tools_is_no_gap(observe):
    with observe() as seen:
        Forgetful(messages=iter(["Done."])).invoke("Go.")
    assert (seen.trace.calls[0].parts.tools, seen.gap(loaded_calls=0)) == (0, None)


def test_a_fakes_history_needs_each_result_before_the_next_reply(token_budget):
    history = ["Go.", next(searching()), "Well?", AIMessage("Wait.")]
    Forgetful(messages=iter(["Done."])).invoke([*history, ToolMessage("Found.", tool_call_id="a")])
    with pytest.raises(ContextRegression, match="has no result after it"):
        token_budget.assert_well_formed()


def test_an_excluded_overflow_is_not_the_trials(model, client, observe):
    model.script = lambda body: overflow()
    with observe() as seen, next(seen.attempts("a/0-0", max_calls=5)) as attempt:
        with excluded(), suppress(anthropic.BadRequestError):
            ask(client, "Hello")
        attempt.finish()
    assert not attempt.overflowed
