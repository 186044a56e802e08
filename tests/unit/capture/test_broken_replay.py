import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from pytest_context.capture.broken_replay import new_errors
from tests.support.agents import document
from tests.support.metering import Requests, assistant, call, result, user

PAGE = document("route")
MANUAL = f"{PAGE} If you see Error: invalid API key, the connection refused your call. {PAGE}"


def errors(old, new, **flags):
    requests, start = Requests(), (user("Task"), assistant(call("a", "search")))
    recorded = requests(*start, user(result("a", old)))
    return list(new_errors(recorded, requests(*start, user({**result("a", new), **flags}))))


@pytest.mark.parametrize("old", [PAGE, MANUAL, "ok"], ids=["page", "manual", "short"])
@pytest.mark.parametrize(
    "new",
    [
        "Error: KeyError('SEARCH_API_KEY')",
        "'SEARCH_API_KEY'",
        "<tool_use_error>No luck</tool_use_error>",
        "An error occurred while running the tool. Please try again.",
        "httpx.ConnectError: All connection attempts failed",
        "Client error '401 Unauthorized' for url 'https://example.com/search'",
        "403 Forbidden",
        "[Errno -3] Temporary failure in name resolution",
        "Search failed: no route",
        "Search is unavailable.",
        "Could not reach the archive.",
        "Missing API key",
        "The search tool is not configured.",
        "bash: rg: command not found",
        "<returncode>2</returncode><output></output>",
        "Fehler: kein Schlüssel",
        "错误: 缺少密钥",
        '{"results": [], "error": {"code": 7}}',
        '{"success": false}',
        '{"status": "error"}',
        "{'error': 'no luck'}",
    ],
)
def test_a_success_that_became_an_error_is_quoted(old, new):
    [sentence] = errors(old, new)
    assert sentence == f'`search` worked when it was recorded, and now returns "{new}"'


def test_the_protocols_flag_is_enough():
    assert errors(PAGE, "No luck", is_error=True)


def test_a_traceback_is_quoted_by_its_last_line():
    frames = '  File "tools.py", line 3, in search\n' * 30
    [sentence] = errors(PAGE, f"Traceback (most recent call last):\n{frames}KeyError: 'KEY'")
    assert sentence.endswith("returns \"KeyError: 'KEY'\"")


@pytest.mark.parametrize(
    ("old", "new"),
    [
        (PAGE, ""),
        (PAGE, "No results."),
        (PAGE, "Errors of navigation were common, and the crew could not find land."),
        (PAGE, json.dumps({"error": None, "errors": [], "success": True, "hits": 2})),
        (PAGE, str({"error": None, "hits": 2})),
        (PAGE, "<returncode>0</returncode>"),
        (PAGE, f"{PAGE} The request failed with a TimeoutError."),
        (MANUAL, "Error: invalid API key, the connection refused"),
        (
            MANUAL,
            "Error: invalid API key. If you see the connection refused your call, see it",
        ),
        ("Error: no such page, try " + PAGE, "Error: not found"),
    ],
    ids=range(10),
)
def test_a_result_that_is_only_different_is_not_broken(old, new):
    assert errors(old, new) == []


def test_an_old_error_that_gains_the_flag_is_not_broken():
    assert errors("No such page", "No such page", is_error=True) == []


@given(st.integers(2, len(MANUAL.split())), st.integers(2, 60))
def test_no_extract_of_the_recorded_result_is_broken(start, length):
    assert errors(MANUAL, " ".join(MANUAL.split()[start - 2 : start + length])) == []


def test_results_are_paired_by_call_and_else_by_position():
    requests = Requests()

    def asked(*results):
        calls = (call(each["tool_use_id"], each["tool_use_id"]) for each in results)
        return requests(user("Task"), assistant(*calls), user(*results))

    recorded = asked(result("a", "Error: gone"), result("b", PAGE))
    assert not list(new_errors(recorded, asked(result("b", PAGE), result("a", "Error: lost"))))
    [found] = new_errors(recorded, asked(result("c", "Error: lost"), result("d", "Error: lost")))
    assert found.startswith("`d`")


def test_a_result_that_is_sent_as_text_is_broken_only_if_it_also_shrank():
    requests = Requests()

    def found(old, new, *start):
        return list(new_errors(requests(*start, user(old)), requests(*start, user(new))))

    turn = user("Task"), assistant("Action: search")
    assert found(f"Observation: {PAGE}", "Observation: Error: no luck", *turn)
    assert not found("My printer is slow.", "Error: my printer is jammed.", *turn)
    assert not found(PAGE, "Error: explain this one.")
