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
        "{'status': 'error', 'message': 'no luck'}",
        "{'success': False}",
        '[{"error": "no luck"}]',
        '{"message": "Bad credentials"}',
        '{"detail": "Not authenticated"}',
        '{"status_code": 403}',
        '{"stdout": "", "exit_code": 6}',
        "Search failed. Check the logs.",
        "Request failed (403)",
        "Busy. Please try again later.",
        "The search API returned status 401",
        "HTTP 401",
        "Illegal header value b'Bearer '",
        "/bin/sh: 1: rg: not found",
        "no such table: orders",
        "Quota exceeded",
    ],
)
def test_a_success_that_became_an_error_is_quoted(old, new):
    [sentence] = errors(old, new)
    assert sentence == f'`search` worked when it was recorded, and now returns "{new}"'


def test_the_protocols_flag_is_enough():
    assert errors(PAGE, "No luck", is_error=True)


@pytest.mark.parametrize(
    "old",
    [
        f"Error handling in the API\n{MANUAL}",
        f"ERROR 09:14 the disk is nearly full\n{MANUAL}",
        json.dumps({"errors": 3, "rows": MANUAL}),
        json.dumps({"status": "failed", "log": MANUAL}),
        f"<returncode>1</returncode>{MANUAL}",
    ],
    ids=range(5),
)
def test_a_long_result_that_only_resembles_an_error_can_break(old):
    assert errors(old, "No luck", is_error=True)
    assert errors(old, "Error: no luck")
    assert errors(old, "bash: pytest: command not found")
    assert not errors(old, f"{old[:30]} and so on, in forty further lines of the same kind")


def test_a_long_error_may_become_a_short_one():
    old = f"Loading\nTraceback (most recent call last):\n{'  File x, line 3' * 60}\nOSError: gone"
    assert not errors(old, "Error: no such file", is_error=True)


@pytest.mark.parametrize("output", ["", "Loading the index\n"])
def test_a_traceback_is_quoted_by_its_last_line(output):
    frames = '  File "tools.py", line 3, in search\n' * 30
    traceback = f"Traceback (most recent call last):\n{frames}KeyError: 'KEY'"
    [sentence] = errors(PAGE, output + traceback)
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
        (PAGE, "60 passed, 0 failed: all good"),
        (PAGE, "error count: 0"),
        (f"{PAGE} raise NotFoundError(key)", "client.py, 300 lines, uses NotFoundError"),
        (f"{PAGE} title: Cannot log in after reset", "Cannot log in after reset (#12)"),
        (f"{PAGE} How to fix 404 Not Found on nginx", "1. Fix 404 Not Found on nginx [cut]"),
    ],
    ids=range(15),
)
def test_a_result_that_is_only_different_is_not_broken(old, new):
    assert errors(old, new) == []


def test_a_common_word_of_the_recorded_result_excuses_no_error():
    assert errors(f"{PAGE} The voyage failed in the end.", "The lookup for ships failed: no luck")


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


def test_a_first_request_is_broken_if_what_fills_it_is_plainly_an_error():
    requests, prompt = Requests(), "Summarise this page.\n\n{}\n\nBe brief."

    def found(old, new):
        return list(new_errors(*(requests(user(prompt.format(text))) for text in (old, new))))

    [sentence] = found(PAGE, "Error: 401")
    assert sentence.endswith('now returns "Error: 401"')
    assert not found(PAGE, "If the search failed, say so.")
    assert not found(f"Error: {PAGE}", "KeyError: 'a'")
