"""The tests that wrote the files beside this one, against a scripted model. Never edit either."""

import anthropic
import pytest

READ = {"name": "read", "description": "Read.\nOnce.", "input_schema": {"type": "object"}}
RULES = "You research one topic.\nKeep to the records."


def ask(messages, **request):
    with anthropic.Anthropic() as client:
        return client.messages.create(model="scripted", max_tokens=9, messages=messages, **request)


def research(topic, copies):
    messages = [{"role": "user", "content": f"Research the {topic}."}]
    [use] = ask(messages, system=RULES, tools=[READ]).content
    record = f"The {topic} is known.\n" * copies
    result = {"type": "tool_result", "tool_use_id": use.id, "content": record}
    call = {"type": "tool_use", "id": use.id, "name": use.name, "input": use.input}
    messages += [{"role": "assistant", "content": [call]}, {"role": "user", "content": [result]}]
    return ask(messages, system=RULES, tools=[READ]).content[0].text


def test_budget(token_budget):
    research("route", 200)
    research("航海日志", 1)
    token_budget.assert_no_regression()


def test_workers(orchestrated_system):
    def team():
        notes = "\n".join(["Write up:", research("crew", 100), research("funding", 1)])
        return ask([{"role": "user", "content": notes}], system="You write.")

    orchestrated_system(team).assert_no_regression()


@pytest.mark.sweep(lengths=[0, 1, 2, 3], seed=1, deterministic=True)
def test_curve(sweep):
    def echo(trial):
        messages = [{"role": "user", "content": "\n".join(["Ahoy", *map(str, trial.filler)])}]
        return ask(messages, system="You echo.").content[0].text == "Ahoy"

    curve = sweep(echo)
    curve.assert_no_regression()
    sweep.compare(curve, curve).assert_cost_ratio(at_most=1)
