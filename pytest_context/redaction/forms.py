r"""Where a text holds secrets, going by their form or by the name in front of them.

The text may be JSON, or JSON inside JSON. So no span takes in a quotation mark or half of an
escape, and `\n` ends a word as a line break does. Every search takes linear time.
"""

import re
from collections.abc import Iterator

from pytest_context.redaction.clues import looks_random, names_a_credential, refers_elsewhere
from pytest_context.redaction.marks import REDACTED, without_padding

Span = tuple[int, int]

# The first release blanked these, and nothing around them. They must match as they did then.
FIRST_KEYS = re.compile(
    r"sk-ant-[\w-]{8,}|sk-(?:proj|svcacct|admin|or)-[\w-]{20,}|sk-(?<![a-z]sk-)[A-Za-z0-9]{32,}"
    r"|AKIA[A-Z0-9]{16}|ghp_[A-Za-z0-9]{30,}|github_pat_\w{30,}"
)

# By vendor: a prefix, and what follows it.
_KEYS = {
    "OpenAI's gateways, Langfuse": (["sk-"], r"[\w-]{20,}"),
    "Google": (["AIza", "GOCSPX-", "ya29."], r"[\w-]{20,}(?:\.[\w-]{20,})*"),
    "AWS": (["ASIA"], r"[A-Z0-9]{16}(?![A-Za-z0-9])"),
    "Bedrock": (["ABSK", "bedrock-api-key-"], r"[A-Za-z0-9+/]{40,}=*"),
    "GitHub": (["gho_", "ghu_", "ghs_", "ghr_"], r"[A-Za-z0-9]{30,}"),
    "GitLab": (["glpat-", "glrt-", "gldt-"], r"[\w-]{20,}(?:\.\w{2}\.\w{9})?"),
    "Slack": (["xoxa-", "xoxb-", "xoxe-", "xoxp-", "xoxr-", "xoxs-", "xapp-"], r"[\w-]{10,}"),
    "Stripe": (["sk_live_", "sk_test_", "rk_live_", "rk_test_", "whsec_"], r"[A-Za-z0-9+]{16,}"),
    "SendGrid": (["SG."], r"[\w-]{16,40}\.[\w-]{16,}"),
    "Hugging Face, Groq, Replicate": (["hf_", "gsk_", "r8_"], r"[A-Za-z0-9]{20,}"),
    "xAI, Perplexity, Fireworks, Cerebras": (["xai-", "pplx-", "fw_", "csk-"], r"[A-Za-z0-9]{20,}"),
    "NVIDIA, Together, Tavily": (["nvapi-", "tgp_v1_", "tvly-"], r"[\w-]{20,}"),
    "LangSmith, Pinecone, ElevenLabs": (["lsv2_", "pcsk_", "sk_"], r"\w{30,}"),
    "npm, Notion, Linear": (["npm_", "ntn_", "lin_api_"], r"[A-Za-z0-9]{30,}"),
    "Databricks, DigitalOcean, Shopify": (["dapi", "dop_v1_", "shpat_"], r"[0-9a-f]{32,}"),
    "PyPI, Docker, Atlassian, Vault": (["pypi-Ag", "dckr_pat_", "ATATT", "hvs."], r"[\w=-]{24,}"),
    "JWT": (["eyJ"], r"[\w-]{8,1000}\.[\w-]*(?:\.[\w-]+){0,3}(?<!\.)"),
}
_KEY_FORMS = [re.escape(prefix) + rest for prefixes, rest in _KEYS.values() for prefix in prefixes]
# A search tries each alternative in turn, so those with one first letter are put behind it.
_KEY = re.compile(
    "|".join(
        f"{letter}(?:{'|'.join(form[1:] for form in _KEY_FORMS if form[0] == letter)})"
        for letter in dict.fromkeys(form[0] for form in _KEY_FORMS)
    ),
    re.ASCII,
)
# A word also starts after an escape: JSON's, a URL's, or a terminal's colour code.
_STARTS_A_WORD = re.compile(
    r"(?<![A-Za-z0-9\\])|(?<=\\[nrt\\])|(?<=\\u\w{4})|(?<=%\w\w)|(?<=[\[;]\dm)|(?<=[\[;]\d\dm)"
)

_SLASH = r"\\{0,4}/"
_BASE64 = r"(?:[A-Za-z0-9+/=]|\\{1,4}(?:/|u00[23][bBdD]))"
_TOKEN = rf"(?![a-z]{{1,20}}(?![\w+/=~-]))((?:{_BASE64}|[_~-]|\.(?=\w)){{12,}})"
# The group is the secret, if it looks random. A pattern that opens with a literal is found fast,
# so some leave out a first letter that may be a capital.
_INTRODUCED = [
    re.compile(pattern, re.ASCII)
    for pattern in (
        rf"earer(?<=[Bb]earer) {{1,4}}{_TOKEN}",
        rf"uthorization[\\\"': =]{{1,12}}(?:[Bb]asic|[Tt]oken|Api-?[Kk]ey) {_TOKEN}",
        r"Basic ((?:[A-Za-z0-9+/]{4}){3,}(?:[A-Za-z0-9+/]{2}[A-Za-z0-9+/=]=)?)(?![\w/-])",
        rf"hooks\.slack\.com{_SLASH}\w+{_SLASH}{_TOKEN}",
        rf"/api/webhooks/\d+/{_TOKEN}",
        r"telegram\.org/bot\d+:([\w-]{30,})",
        r"://([\w-]{20,})@",
    )
]

_URL_PASSWORD = re.compile(
    rf":{_SLASH}{_SLASH}(?!\[[\da-f:]+\])[^\s:/\"'\\]*:(?!\d+[/?#,;)])"
    r"((?:(?!://)[^\s\"'\\<>])+?)@(?![^\s@/?,\"'\\]*@)"
)
_EXAMPLE_PASSWORD = re.compile(r"pass(?:word)?|\W+", re.IGNORECASE)

_PEM_HEADER = re.compile(r"-----BEGIN [A-Z0-9 ]{0,20}PRIVATE KEY(?: BLOCK)?-----")
_BREAK = r"(?:\s|\\{1,4}[nrt]){1,40}"
# What may come between a key's lines: a cipher's name, line numbers, the quotes of source code.
_GAP = r"(?:\\{1,8}(?:u\w{4}|[^\\u])|(?!-----)[^\\]){0,80}?"
_LAST_LINE = rf"{_BASE64}{{1,19}}(?=\S{{0,3}}(?:{_BREAK})?[^-\n]{{0,9}}-----END)"
_PEM_LINES = re.compile(
    rf"{_GAP}({_BASE64}{{20,}}(?:{_BREAK}{_BASE64}{{20,}})*(?:{_BREAK}{_LAST_LINE})?"
    rf"|(?={_BASE64}{{8}}){_LAST_LINE})"
)

_QUOTE = r"\\{0,7}[\"']"
_ASSIGNMENT = re.compile(
    rf"[:=](?<![:=]{{2}})(?:(?<=:)=|(?<==)>)? {{0,30}}({_QUOTE})?(?=[^\s\"'\\]{{8}})"
)
_NAME = re.compile(
    rf"(?:([?&;]|\\u0026)|\\[nrt]|[^\w-]|^)([\w-]+)(?:({_QUOTE})\]?|: ?(?:str|string))? *$"
)
# The groups are a name and its value: in markup, as a command's option, and as Kubernetes has them.
_PAIRS = [
    re.compile(pattern, re.ASCII)
    for pattern in (
        r"<([\w-]{1,60})>([^\s<\"'\\]{8,200})<",
        rf"--([a-z][\w-]{{1,40}}) (?:{_QUOTE})?(?!-)([^\s\"'\\`]{{8,200}})",
        r"name[\\\"': ]{2,20}(\w{1,60})(?:\\n|[\\\"',\s]){1,40}"
        r"value[\\\"': ]{2,20}([^\s\"'\\]{8,})",
    )
]
_LONGEST_NAME = 60
_QUOTED_VALUE = re.compile(rf"(?:[^\s\"'\\]|{_SLASH})*")
_BARE_VALUE = re.compile(rf"(?:[\w+/=~%!@#$^*-]|{_SLASH}|\.(?=\w)|{re.escape(REDACTED)})*")
_URL_CREDENTIAL = re.compile(r"(?:.*-)?(?:sig|signature|key|hmac|auth)", re.IGNORECASE)
_SHORTEST_SIGNATURE = 16
_TYPE = re.compile(r"_?(?:[A-Z]{1,7}[a-z]{2,15})+[A-Z]?")
_VARIABLE = re.compile(r"[a-z_]+(?:\.[a-z_][a-z\d_]{0,19})+|[a-z_][a-z\d]{0,15}(?:_[a-z\d]{1,15})*")


def find_secrets(text: str) -> Iterator[Span]:
    """The spans of the secrets, in no order. They may overlap."""
    yield from (found.span() for found in FIRST_KEYS.finditer(text))
    for key in _KEY.finditer(text):
        if _STARTS_A_WORD.match(text, key.start()) and looks_random(key[0]):
            yield key.span()
    for pattern in _INTRODUCED:
        yield from (found.span(1) for found in pattern.finditer(text) if looks_random(found[1]))
    yield from _url_passwords(text)
    yield from _private_keys(text)
    yield from _assigned_values(text)
    for pair in (found for pattern in _PAIRS for found in pattern.finditer(text)):
        if names_a_credential(pair[1]) and _is_secret(pair[2]):
            yield pair.span(2)


def find_in_field(name: str, value: str) -> Iterator[Span]:
    """What `find_secrets` would find in the value by its name, if the field were written out."""
    if names_a_credential(name) and (found := _QUOTED_VALUE.match(value)) and _is_secret(found[0]):
        yield found.span()


def _is_secret(value: str) -> bool:
    """A mark is none. One with more around it is what the first release left of a secret."""
    return without_padding(value) != REDACTED if REDACTED in value else looks_random(value)


def _url_passwords(text: str) -> Iterator[Span]:
    for found in _URL_PASSWORD.finditer(text):
        password = found[1]
        is_example = refers_elsewhere(password) or _EXAMPLE_PASSWORD.fullmatch(password)
        if not is_example and REDACTED not in password:
            yield found.span(1)


def _private_keys(text: str) -> Iterator[Span]:
    """The lines after a PEM header. The footer may be missing, as it is from a cut text."""
    for header in _PEM_HEADER.finditer(text):
        position = header.end()
        while (lines := _PEM_LINES.match(text, position)) and looks_random(lines[1].lstrip("/")):
            yield lines.span(1)
            position = lines.end()


def _assigned_values(text: str) -> Iterator[Span]:
    """A value that looks random, after the name of a credential.

    1. The two are joined by `=`, `:`, `:=` or `=>`, and either may be in quotation marks.
    2. In a URL's query, `sig`, `signature` and `key` are such names too, for a long value.
    3. A bare value is left if it is code, or follows a quoted name, as a number in JSON does.

    So `"api_key": "h7Kq2mXw"` and `;Password=h7Kq2mXw;` hold one, and `token=b64decode(x)` none.
    """
    position = 0
    while sign := _ASSIGNMENT.search(text, position):
        position = sign.end()
        named = _NAME.search(text[max(0, sign.start() - _LONGEST_NAME) : sign.start()])
        if named is None:
            continue
        in_query, name, name_is_quoted = named.groups()
        is_credential = names_a_credential(name)
        if not (is_credential or (in_query and _URL_CREDENTIAL.fullmatch(name))):
            continue
        value = (_QUOTED_VALUE if sign[1] else _BARE_VALUE).match(text, position)
        assert value is not None
        position = value.end()
        is_code = name_is_quoted or _is_code(value, is_spaced=named[0].endswith(" "))
        is_long_enough = is_credential or len(value[0]) >= _SHORTEST_SIGNATURE
        if (sign[1] or not is_code) and is_long_enough and _is_secret(value[0]):
            yield value.span()


def _is_code(value: re.Match[str], *, is_spaced: bool) -> bool:
    """A call, a subscript, a type, an attribute, or a variable after an `=` between spaces."""
    is_variable = _VARIABLE.fullmatch(value[0]) and (is_spaced or "." in value[0])
    is_called = value.string.startswith(("(", "["), value.end())
    return bool(is_called or is_variable or _TYPE.fullmatch(value[0]))
