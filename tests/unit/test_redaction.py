"""What is blanked in a text, and what is left."""

import base64
import json
import lzma
from urllib.parse import quote

import pytest
from hypothesis import given
from hypothesis import strategies as st

from pytest_context.counting.counters.estimate import Estimator
from pytest_context.redaction import clues, redact
from pytest_context.redaction.blanker import Blanker
from pytest_context.redaction.forms import FIRST_KEYS
from pytest_context.redaction.json_strings import map_strings, strings_in
from pytest_context.redaction.marks import mark_for, numbered_mark, restore_numbered
from pytest_context.wording import excerpt, plain
from tests.support.secrets import jwt, noise, pem, shows_part_of, signed_url

SECRET = noise(40)
PREFIXES = (
    "sk-ant-api03- sk-proj- sk-or-v1- sk- sk-lf- AIza ya29. GOCSPX- ghp_ gho_ ghs_ github_pat_ "
    "glpat- xoxb- xapp- sk_live_ rk_test_ whsec_ hf_ gsk_ r8_ xai- pplx- nvapi- tvly- lsv2_pt_ "
    "pcsk_ npm_ ntn_ pypi-Ag dckr_pat_ ABSK"
)
KEYS = [
    *(prefix + SECRET for prefix in PREFIXES.split()),
    *(prefix + noise(16).upper() for prefix in ("AKIA", "ASIA")),
    "dapi" + noise(32, alphabet="0123456789abcdef"),
    f"SG.{noise(22)}.{noise(43)}",
    jwt(),
    jwt(claims=3000),
]
# Each has a place for the secret.
SETTINGS = [
    "Authorization: Bearer {}",
    "curl -H 'authorization: token {}'",
    "postgres://clerk:{}@db.example:5432/log",
    "redis://:{}@cache",
    "https://{}@git.example/log.git",
    "Server=db;User Id=clerk;Password={};",
    "AccountName=log;AccountKey={};EndpointSuffix=x",
    "https://files.example/a?sv=2024&sig={}&se=2025",
    "https://files.example/a?X-Goog-Signature={}",
    "https://maps.example/a?q=1&key={}",
    "https://hooks.slack.com/services/{}",
    "export STRIPE_KEY={}",
    "aws_secret_access_key = {}",
    "x-api-key: {}",
    'client_secret = "{}"',
    '{{"accessToken": "{}", "expires": 60}}',
    "{{'password': '{}'}}",
    "db_password     =   {}",
    'os.environ["SHIP_TOKEN"] = "{}"',
    'api_key: str = "{}"',
    'apiKey := "{}"',
    "'password' => '{}',",
    "<password>{}</password>",
    "login --password {} --quiet",
    '{{"name": "DB_PASSWORD", "value": "{}"}}',
    "- name: DB_PASSWORD\n  value: {}",
]
INNOCENT = [
    "task-" + "a1" * 20,
    "pip install sk-learn-extra-models-for-clustering",
    "hf_hub_download_with_retries(npm_config_registry_of_the_company)",
    "The bearer responsibilities of Basic Authentication are many.",
    "Authorization: Bearer YOUR_ACCESS_TOKEN",
    "postgres://user:password@localhost and mysql://root:${DB_PASSWORD}@db",
    "http://localhost:3000?mail=a@b.example ssh://git@host:22/a@b http://[::1]:80/a@b",
    "https://registry.example/@scope/name?sort=key&key=PROJ-12345",
    '{"max_tokens": 1024, "token": 12345678901, "next_page_token": "h7Kq2mXw9pLr"}',
    '{"key": "h7Kq2mXw9pLr4tYv8", "signature": "h7Kq2mXw9pLr4tYv8"}',
    "token=b64decode(raw); password = sha256sum; api_key=os.environ['KEY']; token=self.s3client",
    "<token>ordinary</token> --token-file keys/h7Kq2mXw --password --no-2fa-prompt9x",
    "- name: BUILD\n  value: h7Kq2mXw9pLr\nkeys.map(token => token.b64decode(raw))",
    "def connect(api_key: OpenAIAPIKey): ...",
    'API_KEY="your-api-key-here" PASSWORD=$DB_PASS2WORD secret: **filename**',
    'if line == "-----BEGIN PRIVATE' + ' KEY-----": return load_the_private_key(line)',
    f"-----BEGIN CERTIFICATE-----\n{noise(64)}\n-----END CERTIFICATE-----",
    f"commit {noise(40, alphabet='0123456789abcdef')} toolu_{noise(24)}",
    base64.b64encode(noise(30_000).encode()).decode(),
]


def nested(text, depth):
    return nested(json.dumps({"log": text}), depth - 1) if depth else text


@pytest.mark.parametrize("key", KEYS, ids=range(len(KEYS)))
@pytest.mark.parametrize("depth", [0, 1, 2])
def test_a_key_is_blanked_by_its_form(key, depth):
    assert redact(nested(f"é{key}\n{key}.", depth)) == nested("é[redacted]\n[redacted].", depth)


@pytest.mark.parametrize("setting", SETTINGS)
@pytest.mark.parametrize("depth", [0, 1, 2])
def test_a_secret_is_blanked_by_what_stands_before_it(setting, depth):
    before, after = (nested(f"\n{setting}\n".format(s), depth) for s in (SECRET, "[redacted]"))
    assert redact(before) == after


@pytest.mark.parametrize("password", ["tiger", "p@ss:word", "pa/ss", "12%4034"])
def test_any_password_of_a_url_is_blanked(password):
    assert redact(f"amqp://clerk:{password}@host/@a") == "amqp://clerk:[redacted]@host/@a"


@pytest.mark.parametrize("colour", ["\x1b[0m", "\x1b[1;32m"])
def test_a_key_is_blanked_after_a_colour_code(colour):
    assert redact(f"{colour}hf_{SECRET}") == f"{colour}[redacted]"


def test_a_basic_token_is_blanked():
    assert redact(f"Basic {base64.b64encode(b'clerk:tiger!!').decode()}") == "Basic [redacted]"


@pytest.mark.parametrize(
    "layout",
    [
        str,
        lambda key: nested(key, 2),
        lambda key: nested(key, 1).replace("/", "\\/").replace("+", "\\u002B"),
        lambda key: key.replace("\n", "\r\n    "),
        lambda key: key.replace("\n", "\nProc-Type: 4,ENCRYPTED\n\n", 1),
        lambda key: "".join(f"{n:6}\t{line}\n" for n, line in enumerate(key.split("\n"))),
        lambda key: key[:200],
    ],
)
def test_a_private_key_is_blanked_in_any_layout(layout):
    shown = redact(layout(pem()))
    assert not shows_part_of("".join(pem().split("\n")[1:-1]), shown)
    assert "BEGIN RSA" in shown


@pytest.mark.parametrize("text", INNOCENT, ids=range(len(INNOCENT)))
def test_innocent_text_is_unchanged(text):
    assert redact(text) == text


@pytest.mark.parametrize(
    "name", ["SHIP_TOKEN", "PGPASSWORD", "db_pass", "SEARCH_API_KEY_2", "VAULT_SECRET_ID"]
)
@pytest.mark.parametrize(
    "value",
    [SECRET, f'é"{noise(9)}\\/', "/" + SECRET, "/h7Kq2mX!", "[h7Kq2mX!", "oak elm ash fir yew box"],
)
def test_a_secret_of_the_environment_is_blanked_however_it_is_escaped(name, value, monkeypatch):
    assert redact(value) == value
    monkeypatch.setenv(name, value)
    for depth in range(3):
        assert redact(nested(f"<{value}>", depth)) == nested("<[redacted]>", depth)
    assert redact(quote(value, safe="")) == "[redacted]"


def test_each_key_that_a_variable_lists_is_blanked(monkeypatch):
    monkeypatch.setenv("SEARCH_API_KEYS", f"{SECRET}, {noise(30)}")
    assert redact(f"Using {noise(30)}.") == "Using [redacted]."


@pytest.mark.parametrize(
    ("name", "value"),
    [
        ("TOKENIZERS_PARALLELISM", "false"),
        ("API_KEY", "test"),
        ("API_KEY", "your-api-key-here"),
        ("POSTGRES_PASSWORD", "postgres"),
        ("MAX_TOKEN", "100000000"),
        ("PWD", "/tmp/tmp8f3k2a9x"),
        ("GOOGLE_APPLICATION_CREDENTIALS", "/home/clerk/keys/log-8f3k2a9x.json"),
        ("SSH_KEY", "C:\\Users\\clerk\\id_ed25519"),
        ("SECRET_NAME", "the-database-of-the-harbour"),
        ("BUILD", SECRET),
    ],
)
def test_another_value_of_the_environment_blanks_nothing(name, value, monkeypatch):
    monkeypatch.setenv(name, value)
    assert redact(f"It is {value} now.") == f"It is {value} now."


PIECES = [*KEYS[:8], jwt(), *pem().split("\n"), signed_url(), SECRET, *"\"'\\/\n\té:=@&? "]
PIECES += ["://a:", "Bearer ", "token", '"password": ', "12345678e9"]
TEXTS = st.lists(st.sampled_from(PIECES), max_size=20).map("".join)


@given(st.lists(TEXTS, max_size=8), st.booleans())
def test_json_inside_json_stays_valid(texts, is_ascii):
    inner = json.dumps({"token": texts, "password": "".join(texts)}, ensure_ascii=is_ascii)
    blanked = json.loads(json.loads(Blanker(frozenset([SECRET])).blank_text(json.dumps(inner))))
    assert len(blanked["token"]) == len(texts)


@pytest.mark.parametrize(
    "text", [pem(), signed_url(), *(s.format(KEYS[0]) for s in SETTINGS)], ids=lambda _: ""
)
def test_a_text_blanked_before_or_by_the_first_release_reads_the_same(text):
    blanked = Blanker().blank_text(text)
    assert Blanker().blank_text(blanked) == blanked
    assert redact(FIRST_KEYS.sub("[redacted]", text)) == redact(text) == redact(blanked)


@pytest.mark.parametrize(
    "text", [jwt(), pem(), signed_url(), signed_url()[-81:], *KEYS[:2]], ids=range(6)
)
def test_a_blanked_text_weighs_about_what_it_did(text):
    before, after = (Estimator().count(each, "") for each in (text, Blanker().blank_text(text)))
    assert after == pytest.approx(before, rel=0.2)


def test_keys_of_an_object_that_are_blanked_alike_stay_apart():
    blanked = map_strings({jwt(1): 1, jwt(2): 2}, Blanker().blank)
    assert list(blanked.values()) == [1, 2]
    assert not shows_part_of(jwt(1), str(blanked))


@pytest.mark.parametrize("lead", [" " * 460, "a" * 50 + " ", jwt(claims=260) + " "], ids=range(3))
def test_a_cut_shows_no_part_of_a_secret(lead, monkeypatch):
    monkeypatch.setenv("SHIP_TOKEN", SECRET)
    assert not shows_part_of(SECRET, excerpt(lead + SECRET))
    assert plain(f"a\n{SECRET}") == "a [redacted]"


def test_a_numbered_mark_gets_todays_secret_only_if_it_surely_stands_for_it():
    reply = f"Use {numbered_mark(jwt(2), [jwt(1), jwt(2)])}."
    assert restore_numbered(reply, [jwt(3), jwt(4)]) == f"Use {jwt(4)}."
    for sent in ([jwt(3)], [jwt(3), jwt(4), jwt(5)], [jwt(3), 'with"quote']):
        assert restore_numbered(reply, sent) == f"Use {mark_for(jwt(2))}."


def test_real_traffic_loses_only_its_two_credentials(shared_data):
    paths = [*shared_data.glob("*.jsonl"), *shared_data.glob("*.xz")]
    lines = [line for p in paths for line in (lzma.open if p.suffix == ".xz" else open)(p, "rb")]
    blanked = map_strings([json.loads(line) for line in lines], Blanker().blank)
    changed = {text for text in strings_in(blanked) if hasattr(text, "secrets")}
    names = sorted(text.partition("[redacted]")[0].rstrip('\\": =')[-14:] for text in changed)
    assert names == ["SESSION_SECRET", "mp_clone_token"]


def test_the_environment_is_searched_again_only_once_it_has_changed(monkeypatch):
    monkeypatch.setenv("SHIP_TOKEN", SECRET)
    found = clues.environment_secrets()
    assert clues.environment_secrets() is found
    monkeypatch.setenv("SHIP_TOKEN", SECRET[::-1])
    assert clues.environment_secrets() ^ found == {SECRET, SECRET[::-1]}
    monkeypatch.setattr("os.environ", {"crew_password": SECRET})
    assert clues.environment_secrets() == {SECRET}
