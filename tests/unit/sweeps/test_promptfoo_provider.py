import asyncio
import json
from functools import partial, wraps
from pathlib import Path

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
    trial, variables = trial_of(FILLER), {"a": 1, "n": 2, "seed": 7}
    trial.repeat = 3
    assert system(trial) == {
        "prompt": "Read 2",
        "options": {"id": "echo", "config": {"k": 2, "basePath": str(Path(__file__).parent)}},
        "context": {
            "vars": variables,
            "prompt": {"raw": "Read {{ n }}", "label": "Read {{ n }}", "config": {}},
            "test": {"vars": variables, "assert": [], "options": {}, "metadata": {}},
            "repeatIndex": 3,
        },
    }


PROVIDERS = """
import functools

def call_api(prompt, options, context):
    return {"output": options["config"]["basePath"]}

class Provider:
    def __call__(self, *arguments):
        return call_api(*arguments)

FORMS = [call_api, functools.partial(call_api), Provider(), Provider().__call__]
"""


@pytest.mark.parametrize("configured", [False, True])
def test_the_base_path_is_the_configurations_folder_or_else_the_providers(configured, tmp_path):
    file = tmp_path / "providers" / "provider.py"
    file.parent.mkdir()
    if configured:
        (tmp_path / "promptfooconfig.yaml").touch()
    module = {"__file__": str(file)}
    exec(PROVIDERS, module)
    decorated = wraps(module["call_api"])(lambda *arguments: module["call_api"](*arguments))
    found = {from_promptfoo(form, "Hi")(trial_of()) for form in (*module["FORMS"], decorated)}
    assert found == {str(tmp_path if configured else file.parent)}


def test_a_base_path_that_is_given_wins():
    system = from_promptfoo(echo, "Hi", config={"basePath": "evals"})
    assert system(trial_of())["options"]["config"] == {"basePath": "evals"}


def test_a_prompt_may_use_the_filler_the_task_and_nested_variables():
    prompt = prompt_of("{{filler}}|{{task}}|{{user.name}}", vars={"user": {"name": "Ana"}})
    assert prompt == 'one "1"\n\n{{seed}}|Why?|Ana'


def test_a_prompt_may_use_the_case():
    trial = trial_of()
    trial.case = {"question": "Who paid?"}
    assert from_promptfoo(echo, "{{case.question}}")(trial)["prompt"] == "Who paid?"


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
