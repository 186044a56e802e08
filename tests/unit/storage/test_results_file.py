import json

import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from pytest_context.errors import UsageError
from pytest_context.report.markdown import render_markdown
from pytest_context.report.matrix import render_matrix
from pytest_context.report.terminal import render_terminal
from pytest_context.storage.results_file import read_result
from tests.unit.report.samples import budget, case, check, curve, full_run, point, run


def saved(folder, result, encoding="utf-8"):
    path = folder / "result.json"
    path.write_text(json.dumps(result, indent=1), encoding=encoding, newline="\r\n")
    return path


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_a_result_reads_back_as_it_was_written(tmp_path, encoding):
    result = full_run() | {"a_later_field": 1}
    assert read_result(saved(tmp_path, result, encoding)) == result


@pytest.mark.parametrize(
    ("result", "cause"),
    [
        (run(tests={}), "tests should be a list"),
        (run(None), "tests[0] should be an object"),
        (run({"nodeid": "a"}), "tests[0].outcome is missing"),
        (run(case(budget=[])), "tests[0].budget should be an object or null"),
        (run(case(budget=budget(peak="9"))), "tests[0].budget.peak should be a whole number"),
        (run(case(checks=[check("fine")])), 'tests[0].checks[0].outcome should be "passed" or'),
        (
            run(case(curves=[curve(points=[point(0, 1, failures={"dropped": "2"})])])),
            "tests[0].curves[0].points[0].failures['dropped'] should be a whole number",
        ),
        (run(live_tokens=True), "live_tokens should be a whole number"),
        (run(live_tokens=10**400), "live_tokens should be a whole number"),
    ],
)
def test_a_wrong_shape_is_named_in_one_line(tmp_path, result, cause):
    path = saved(tmp_path, result)
    with pytest.raises(UsageError) as refusal:
        read_result(path)
    assert str(refusal.value).startswith(f"{path}: the result is corrupt: {cause}")
    assert "\n" not in str(refusal.value)


def places(data):
    for key in range(len(data)) if isinstance(data, list) else data:
        yield data, key
        if isinstance(data[key], list | dict):
            yield from places(data[key])


@settings(max_examples=150, suppress_health_check=[HealthCheck.function_scoped_fixture])
@given(st.data(), st.sampled_from([None, [], {}, "", 0, -7, 0.5, 10**30, float("nan"), True]))
def test_whatever_is_accepted_can_be_rendered(tmp_path, data, damage):
    damaged = json.loads(json.dumps(full_run()))
    options = list(places(damaged))
    container, key = options[data.draw(st.integers(0, len(options) - 1))]
    container[key] = damage
    try:
        result = read_result(saved(tmp_path, damaged))
    except UsageError:
        return
    assert max(len(line.text) for line in render_terminal(result)) <= 80
    assert render_markdown(result).startswith("## pytest-context")
    assert "live tokens" in render_matrix([result])
