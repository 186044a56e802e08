"""Each compaction is counted once, in the report and in the baseline."""

import json
from itertools import count

import pytest
from langchain.agents.middleware import SummarizationMiddleware

from pytest_context.analysis.budget.compactions import cuts_of
from pytest_context.analysis.budget.contents import contents_of
from pytest_context.analysis.budget.diagnosis import describe_budget
from tests.support import graphs
from tests.support.agents import MODEL, reads
from tests.support.metering import default_meter

TASK = "Report on the voyage."
TOOLS = [{"name": "read", "input_schema": {"type": "object"}}]


def user(content):
    return {"role": "user", "content": content}


def reported(token_budget):
    found = describe_budget(token_budget.trace, default_meter())["diagnosis"]["compactions"]
    return [(each["window"], each["turn"]) for each in found]


@pytest.fixture
def run(model, client):
    """A loop whose results grow. After each of `turns` it calls `compact(messages, summarise)`."""

    def ask(messages, **options):
        return client.messages.create(model=MODEL, max_tokens=99, messages=messages, **options)

    def summarise(messages):
        return ask([user(f"Summarise this: {json.dumps(messages)}")]).content[0].text

    def run(compact, turns, task=TASK, steps=9, summary="Note {}: nothing is settled so far."):
        reading, notes, messages = reads(5), count(1), [user(task)]
        model.script = lambda body: (
            reading(body) if "tools" in body else summary.format(next(notes))
        )
        for turn in range(1, steps + 1):
            [said] = ask(messages, system="You research.", tools=TOOLS).content
            if said.type != "tool_use":
                return
            page = f"Page {turn} tells of {'ships and crews ' * 20 * turn}"
            messages += [
                {"role": "assistant", "content": [said.model_dump(exclude_none=True)]},
                user([{"type": "tool_result", "tool_use_id": said.id, "content": page}]),
            ]
            if turn in turns:
                messages = compact(messages, summarise)

    return run


COMPACTORS = {
    "keeps the last step": lambda m, summarise: [user(f"{TASK} {summarise(m[:-2])}"), *m[-2:]],
    "keeps the task": lambda m, summarise: [user(f"{TASK} {summarise(m)}")],
    "keeps only the summary": lambda m, summarise: [user(summarise(m))],
    "summarises in two parts": lambda m, summarise: [user(summarise(m[:1]) + summarise(m[1:]))],
    "trims": lambda m, summarise: [m[0], *m[-2:]],
}


@pytest.mark.parametrize("turns", [(2, 3, 4), (2, 4)], ids=["in a row", "apart"])
@pytest.mark.parametrize("how", COMPACTORS)
def test_each_compaction_of_a_loop_is_counted(how, turns, run, token_budget):
    run(COMPACTORS[how], turns)
    assert reported(token_budget) == [("agent", turn + 1) for turn in turns]
    windows = token_budget.trace.windows
    assert contents_of(windows[0], cuts_of(windows)[windows[0]], 0)["compactions"] == len(turns)


@pytest.mark.parametrize("how", COMPACTORS)
def test_summaries_in_the_same_words_are_counted_apart(how, run, token_budget):
    run(COMPACTORS[how], (2, 3, 4), summary="In short, nothing is settled so far.")
    assert len(reported(token_budget)) == 3


def test_the_figure_that_can_fail_a_baseline_counts_only_what_a_request_held(run, token_budget):
    run(COMPACTORS["keeps the task"], (2, 3, 4))
    windows = token_budget.trace.windows
    assert contents_of(windows[0], cuts_of(windows)[windows[0]], 0)["compactions_in_a_row"] == 1


@pytest.mark.parametrize("keeps_task", [True, False])
def test_a_compaction_that_begins_another_window_is_reported(keeps_task, run, token_budget):
    drafts = count(1)

    def compact(messages, summarise):
        return [user(f"{TASK} Draft {next(drafts)}." if keeps_task else summarise(messages))]

    run(compact, (1, 2, 3))
    assert len(reported(token_budget)) == 3


def test_workers_that_run_out_of_steps_have_not_compacted(run, token_budget):
    for task in ("Research the route.", "Research the crew."):
        run(None, (), task, steps=2)
    assert reported(token_budget) == []


def test_a_loop_that_tells_its_steps_in_one_message_has_not_compacted(run, token_budget):
    def retell(messages, _):
        call = messages[-2]["content"][0]
        return [user(f"{messages[0]['content']}\nread({call['input']}): {messages[-1]}")]

    run(retell, range(9))
    assert [len(window.calls) for window in token_budget.trace.windows] == [6]
    assert reported(token_budget) == []


def test_a_tool_that_summarises_a_page_has_not_compacted(run, token_budget):
    def shorten(messages, summarise):
        [result] = messages[-1]["content"]
        return [*messages[:-1], user([{**result, "content": summarise(result["content"])}])]

    run(shorten, range(9))
    assert reported(token_budget) == []


def test_langchains_summaries_are_counted_where_the_context_does_not_fall(model, token_budget):
    model.script = reads(4)
    middleware = SummarizationMiddleware(
        graphs.chat(), trigger=("messages", 4), keep=("messages", 2)
    )
    graphs.researcher(middleware=[middleware]).invoke(graphs.TASK)
    assert sum("tools" not in request for request in model.requests) == 3
    assert reported(token_budget) == [("agent", 3), ("agent", 4), ("agent", 5)]
