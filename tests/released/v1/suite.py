"""The tests that wrote the files beside this one, against a scripted model. Never edit either."""

import anthropic
import pytest

READ = {"name": "read", "description": "Read.", "input_schema": {"type": "object"}}


def ask(messages, **request):
    with anthropic.Anthropic() as client:
        return client.messages.create(model="scripted", max_tokens=9, messages=messages, **request)


def research(topic):
    messages = [{"role": "user", "content": f"Research the {topic}."}]
    [use] = ask(messages, tools=[READ]).content
    result = {"type": "tool_result", "tool_use_id": use.id, "content": f"The {topic} is known."}
    call = {"type": "tool_use", "id": use.id, "name": use.name, "input": use.input}
    messages += [{"role": "assistant", "content": [call]}, {"role": "user", "content": [result]}]
    return ask(messages, tools=[READ]).content[0].text


def test_budget(token_budget):
    research("route")
    token_budget.assert_no_regression()


def test_workers(orchestrated_system):
    def team():
        notes = "\n".join(["Write up:", research("crew"), research("funding")])
        return ask([{"role": "user", "content": notes}], system="You write.")

    orchestrated_system(team).assert_no_regression()


@pytest.mark.sweep(lengths=[0, 1, 2, 3], seed=1, deterministic=True)
def test_curve(sweep):
    def echo(trial):
        text = "\n".join(["Ahoy", *map(str, trial.filler)])
        return ask([{"role": "user", "content": text}]).content[0].text == "Ahoy"

    curve = sweep(echo)
    curve.assert_no_regression()
    sweep.compare(curve, curve).assert_cost_ratio(at_most=1)
