"""No secret is stored or shown, and the gate works as if none had been blanked."""

import json
import re

import pytest

from tests.support.model import Raw, text_of, tool_use
from tests.support.replies import message, sse
from tests.support.secrets import jwt, noise, pem, shows_part_of, signed_url

STRICT = "--context-mode=replay", "--context-strict"
IMPORTS = "import json, os\nfrom tests.support.secrets import jwt, noise, pem, signed_url\n"
MARK = re.compile(r"\[redacted\](~x7QkZpw)+(\[\d/\d\])?")


def fetches_with_the_last_word(body):
    said = text_of(body["messages"][-1:])
    return said if len(body["messages"]) > 1 else [tool_use("fetch", topic=said.split()[-1])]


def sources(project):
    [test] = json.loads((project.pytester.path / "out.json").read_text())["tests"]
    return test["budget"]["source"]


def test_no_secret_reaches_a_file_or_the_terminal(project):
    project.model.script = fetches_with_the_last_word
    project.write(f"""{IMPORTS}
SEED = 0
def test_careless(token_budget, monkeypatch):
    monkeypatch.setenv("SHIP_TOKEN", noise(30, SEED))
    result = json.dumps([noise(30, SEED), pem(SEED), signed_url(SEED)] * SENTENCES)
    loop(client, jwt(SEED), {{"fetch": lambda topic: result}}, system=noise(30, SEED))
    token_budget.assert_no_regression()
""")
    project.record("--context-update=new")
    project.change("SENTENCES = 40", "SENTENCES = 80")
    project.change("SEED = 0", "SEED = 1")
    reports = [f"--context-{kind}=out.{kind}" for kind in ("json", "markdown", "html")]
    run = project.run("--context-report", "--junitxml=out.xml", *reports)
    run.stdout.fnmatch_lines(["*ContextRegression*`fetch`*"])
    written = [
        path.read_text() for path in (*project.files(), *project.pytester.path.glob("out.*"))
    ]
    everything = "".join([*written, run.stdout.str()])
    for seed in (0, 1):
        for secret in (
            noise(30, seed),
            jwt(seed)[-60:],
            pem(seed)[40:-40],
            signed_url(seed)[-450:-90],
        ):
            assert not shows_part_of(secret, everything)


FETCH = f"""{IMPORTS}
def test_fetch(token_budget, monkeypatch):
    secret = SECRET
    monkeypatch.setenv("SHIP_TOKEN", secret)
    loop(client, f"Fetch it with {{secret}}", {{"fetch": lambda topic: {{secret: "Done."}}[topic]}})
    assert len(token_budget.trace.windows) == 1
    token_budget.assert_no_regression()
"""


@pytest.mark.parametrize("secret", ["jwt(0)", "noise(30, 0)", "'sk-' + 'ant-' + noise(90, 0)"])
def test_a_secret_may_have_another_value_today_and_the_tool_gets_that(project, secret):
    project.model.script = fetches_with_the_last_word
    project.write(FETCH.replace("SECRET", secret))
    project.record("--context-update=new")
    project.change("0)", "1) + 'Kq2mXw9pL'")
    project.run(*STRICT, "--context-json=out.json").assert_outcomes(passed=1)
    assert sources(project) == "reported"


@pytest.mark.parametrize(
    ("secret", "stored"), [("jwt()", jwt()), ("noise(30)", noise(30))], ids="ab"
)
def test_a_recording_that_holds_a_secret_still_replays(project, secret, stored):
    project.model.script = fetches_with_the_last_word
    project.write(FETCH.replace("SECRET", secret))
    project.record("--context-update=new")
    path = project.only("recording.json")
    path.write_text(MARK.sub(stored, path.read_text()))
    project.run(*STRICT).assert_outcomes(passed=1)


@pytest.mark.parametrize(
    ("stored", "is_stale"), [(noise(40), False), ("the-old-words", True)], ids="ab"
)
def test_so_does_one_that_holds_a_variables_former_value(project, stored, is_stale):
    project.model.script = fetches_with_the_last_word
    project.write(FETCH.replace("SECRET", "noise(30)"))
    project.record("--context-update=new")
    path = project.only("recording.json")
    path.write_text(MARK.sub(stored, path.read_text()))
    run = project.run(*STRICT)
    assert (bool(run.ret), "a stale recording" in run.stdout.str()) == (is_stale, is_stale)


def test_a_key_that_was_blanked_without_its_size_does_not_seem_to_grow(project):
    project.write(f"""{IMPORTS}
def test_key(token_budget):
    ask(client, "Hello.", system=f"{{'sk-' + 'proj-' + noise(160)}} {{jwt()}}")
    token_budget.assert_no_regression()
""")
    project.record("--context-update=new")
    path = project.only("recording.json")
    path.write_text(MARK.sub(jwt(), MARK.sub("[redacted]", path.read_text(), count=1)))
    project.run(*STRICT, "--context-json=out.json").assert_outcomes(passed=1)
    assert sources(project) == "reported"


@pytest.mark.parametrize(
    "grown",
    ["[jwt(n) for n in range(200)]", "[signed_url(n) for n in range(90)]", "[jwt(0, 30_000)]"],
)
def test_secrets_that_grow_fail_the_gate_at_their_size(project, grown):
    project.write(f"""{IMPORTS}
def test_rows(token_budget):
    loop(client, "Research the route.", {{"read": lambda topic: " ".join([jwt()])}})
    token_budget.assert_within(peak=20_000)
""")
    project.record()
    project.change("[jwt()]", grown)
    project.run().stdout.fnmatch_lines(["*ContextRegression: peak*"])


def test_a_key_that_a_stream_splits_is_not_stored_and_is_replayed(project):
    def spells_it_out(body):
        lines = message("id", body, [{"type": "text", "text": ""}], 9, 9).splitlines()
        events = [json.loads(line[6:]) for line in lines if line.startswith("data: ")]
        pieces = re.findall(".{1,9}", text_of(body["messages"]))
        events[2:3] = [{**events[2], "delta": {"type": "text_delta", "text": p}} for p in pieces]
        return Raw(sse(events), content_type="text/event-stream")

    project.model.script = spells_it_out
    project.write(f"""{IMPORTS}
def test_stream(token_budget):
    said = [{{"role": "user", "content": f"It is {{jwt(0)}}."}}]
    with client.messages.stream(model="m", max_tokens=9, messages=said) as stream:
        assert stream.get_final_text() == said[0]["content"]
""")
    project.record()
    assert not shows_part_of(jwt(0), project.only("recording.json").read_text())
    project.change("jwt(0)", "jwt(1)")
    project.run(*STRICT).assert_outcomes(passed=1)


def test_ids_that_differ_only_in_a_secret_are_blanked_and_stay_apart(project):
    project.write(f"""{IMPORTS}
@pytest.mark.parametrize("token", ["hf_" + noise(34, 0), "hf_" + noise(34, 1)])
def test_each(token_budget, token):
    ask(client, "Hello.")
    token_budget.assert_no_regression()
""")
    project.run("--context-json=out.json").assert_outcomes(failed=2)
    result = (project.pytester.path / "out.json").read_text()
    assert len(json.loads(result)["tests"]) == 2
    assert not shows_part_of(noise(34, 0), result)


def test_a_secret_in_a_conversation_that_the_server_holds_is_not_stored(project):
    project.model.script = lambda _: f"Yours is {jwt()}"
    project.write("""
def test_held(token_budget):
    import openai
    first = openai.OpenAI().responses.create(model="m", input="Hello.")
    openai.OpenAI().responses.create(model="m", input="Again.", previous_response_id=first.id)
""")
    project.record()
    assert not shows_part_of(jwt(), project.only("recording.json").read_text())
    project.run(*STRICT).assert_outcomes(passed=1)


def test_a_remote_tools_url_is_not_stored_where_the_reply_repeats_it(project):
    project.model.script = lambda body: Raw({"output": [], "tools": body["tools"]})
    project.write(f"""{IMPORTS}
def test_remote(token_budget):
    import openai
    remote = {{"type": "mcp", "server_label": "log", "server_url": "https://a.test/" + noise(30)}}
    openai.OpenAI().responses.create(model="m", input="Hello", tools=[remote])
    token_budget.assert_within(calls=1)
""")
    project.record()
    assert not shows_part_of(noise(30), "".join(path.read_text() for path in project.files()))
    project.run(*STRICT).assert_outcomes(passed=1)
