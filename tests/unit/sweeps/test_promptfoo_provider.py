import asyncio
import json
from functools import partial

import pytest

from pytest_context import ContextError, Document, UsageError, from_promptfoo
from tests.support.trials import trial_of

FILLER = [Document("a", 'one "1"'), Document("b", "{{seed}}")]


def echo(prompt, options, context):
    return {"output": {"prompt": prompt, "options": options, "context": context}}


def prompt_of(template, **keywords):
    return from_promptfoo(echo, template, **keywords)(trial_of(FILLER, task="Why?"))["prompt"]


def test_the_provider_gets_promptfoos_three_arguments():
    system = from_promptfoo(echo, "Read {{ n }}", length_var="n", vars={"a": 1}, config={"k": 2})
    assert system(trial_of(FILLER)) == {
        "prompt": "Read 2",
        "options": {"id": "echo", "config": {"k": 2}},
        "context": {"vars": {"a": 1, "n": 2, "seed": 7}},
    }


def test_a_prompt_may_use_the_filler_the_task_and_nested_variables():
    prompt = prompt_of("{{filler}}|{{task}}|{{user.name}}", vars={"user": {"name": "Ana"}})
    assert prompt == 'one "1"\n\n{{seed}}|Why?|Ana'


def test_a_json_prompt_stays_json():
    [message] = json.loads(prompt_of('[{"role": "user", "content": "{{filler}}"}]'))
    assert message["content"] == 'one "1"\n\n{{seed}}'


def test_a_prompt_may_be_a_function_of_the_context():
    assert prompt_of(lambda context: [{"n": context["vars"]["length"]}]) == '[{"n": 2}]'


@pytest.mark.parametrize(
    ("template", "cause"),
    [
        ("{{topic}}", r"uses \{\{topic\}\}, but the variables are \['length', 'seed', 'task'\]"),
        ("{{ task | upper }}", "fills in only"),
        ("{% if task %}x{% endif %}", "fills in only"),
    ],
)
def test_a_prompt_that_cannot_be_filled_in_is_refused(template, cause):
    with pytest.raises(UsageError, match=cause):
        prompt_of(template)


def test_a_provider_cannot_change_the_next_trials_data():
    def call_api(prompt, options, context):
        return {"output": options["config"]["queue"].pop() + context["vars"].pop("name")}

    system = from_promptfoo(call_api, "", vars={"name": "b"}, config={"queue": ["a"]})
    assert [system(trial_of()), system(trial_of())] == ["ab", "ab"]


async def async_provider(prompt, options, context):
    return {"output": prompt}


class AsyncProvider:
    async def __call__(self, prompt, options, context):
        return {"output": prompt}


@pytest.mark.parametrize("provider", [async_provider, partial(async_provider), AsyncProvider()])
def test_an_async_provider_makes_an_async_system(provider):
    assert asyncio.run(from_promptfoo(provider, "{{seed}}")(trial_of())) == "7"


@pytest.mark.parametrize(
    ("usage", "expected"),
    [
        ({"total": 150, "prompt": 100, "completion": 50, "cached": 80}, [(100, 50)]),
        ({"prompt": 100.0, "completion": None}, [(100, 0)]),
        ({"total": 150}, [(150, 0)]),
        ({"total": 150, "completion": 50}, [(100, 50)]),
        ({"total": 190, "prompt": 100, "completion": 50}, [(100, 90)]),
        ({"total": 0}, []),
        (None, []),
    ],
)
def test_token_usage_is_declared(usage, expected):
    declared = []
    system = from_promptfoo(lambda *_: {"output": "", "tokenUsage": usage}, "")
    assert system(trial_of(declare=lambda *tokens: declared.append(tokens))) == ""
    assert declared == expected


@pytest.mark.parametrize(
    ("response", "kind", "cause"),
    [
        ({"output": "", "error": "no index"}, ContextError, "returned an error: no index"),
        ({"text": "hi"}, UsageError, r"neither .* only \['text'\]"),
        ("hi", UsageError, "type str, not a dict"),
        ({"output": "", "tokenUsage": {"total": "many"}}, UsageError, "takes numbers"),
    ],
)
def test_an_error_or_a_malformed_response_is_never_an_answer(response, kind, cause):
    with pytest.raises(kind, match=cause):
        from_promptfoo(lambda *_: response, "")(trial_of())
