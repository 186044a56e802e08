"""Whether a name is that of a credential, and whether a value looks like one."""

import os
import re
from functools import lru_cache

SHORTEST_SECRET = 8
_SHORTEST_PASSPHRASE = 20

_CREDENTIAL = re.compile(
    r"(?:(?:api|access|account|admin|app|auth|client|encryption|license|master|private|secret"
    r"|service|signing|subscription)[_.-]?key|token|secret|passw(?:or)?d|passphrase|pwd"
    r"|credentials?|authorization|cookie)$",
    re.IGNORECASE,
)
_CREDENTIAL_VARIABLE = re.compile(
    r"(?:KEYS?|TOKEN|SECRETS?|PASSW(?:OR)?D|PASSPHRASE|CREDENTIALS?|_PWD|_PASS|_PAT|_AUTH)(?![A-Z])"
)
_NO_CREDENTIAL = re.compile(
    r"(?:page|next|continuation|cursor|sync|resume|[be]os|pad|stop)[_-]?token$|public|publishable"
    r"|(?:cache|idempotency|partition|primary|sort)_key$"
    r"|_(?:dir|endpoint|file|header|host|model|name|path|region|sock|type|ur[il]|version)$"
    r"|(?<!vault_secret)_id$",
    re.IGNORECASE,
)
_BETWEEN_WORDS = re.compile(r"[\s_.,:*/\\-]+")
_WORD = re.compile(r"(?:[A-Z]?[a-z]{1,15}|[A-Z]{1,15})?(?:[A-Z][a-z]{2,15})*\d{0,4}")
# A path, a URL, a file's name, JSON, or a template's placeholder. Base64 may start with a slash.
_REFERENCE = re.compile(
    r"(?!(?=.*[A-Z])(?=.*\d)[A-Za-z0-9+/=]{32,}$)"
    r"(?:[~.]*/|[A-Za-z]:[\\/]|\w+://|[<{\[]|\$[{(]|\$[A-Z\d_]+$|%\(|.*\.(?:json|pem|key|txt)$)"
)
# A generated password may open as a path or a placeholder does, but does not go on like one.
_OPENS_BY_CHANCE = re.compile(r"^[/<{\[](?=[^/>}\]]*$)")


def names_a_credential(name: str) -> bool:
    """True of `api_key`, `clientSecret` and `STRIPE_KEY`; not of `max_tokens` or `page_token`."""
    found = _CREDENTIAL.search(name[-30:]) or (name.isupper() and _CREDENTIAL_VARIABLE.search(name))
    return bool(found) and not _NO_CREDENTIAL.search(name)


def refers_elsewhere(value: str) -> bool:
    """True of `/run/secrets/db`, `${PASSWORD}` and `<your key>`."""
    return bool(_REFERENCE.match(value))


def looks_random(value: str) -> bool:
    """Whether a value could be a generated secret.

    1. It has at least eight characters, and a letter among them.
    2. It is no path, URL or placeholder.
    3. It is not made of words alone, each of which may end in a short number.

    So `h7Kq2mXw` and `p@ssword` could be, and `test`, `your-api-key` and `gpt2Large` could not.
    """
    return (
        len(value) >= SHORTEST_SECRET
        and any(map(str.isalpha, value))
        and not refers_elsewhere(value)
        and not all(map(_WORD.fullmatch, _BETWEEN_WORDS.split(value)))
    )


def environment_secrets() -> frozenset[str]:
    """The values of the variables that are named like credentials, as they are now.

    A value must look random, or be as long as a passphrase. It may list keys, between commas.
    """
    # Asked at every trial and reply, and `os.environ` would decode each variable each time.
    undecoded = getattr(os.environ, "_data", os.environ)
    return _secrets_among(tuple(undecoded.items()))


@lru_cache(maxsize=1)
def _secrets_among(variables: tuple[tuple[str | bytes, str | bytes], ...]) -> frozenset[str]:
    values = (os.fsdecode(value).strip() for name, value in variables if _is_credential(name))
    secrets = list(filter(_may_be_secret, values))
    listed = (each.strip() for value in secrets for each in value.split(","))
    return frozenset([*secrets, *filter(looks_random, listed)])


def _may_be_secret(value: str) -> bool:
    is_long = len(value) >= _SHORTEST_PASSPHRASE and not value.isdigit()
    return looks_random(_OPENS_BY_CHANCE.sub("", value)) or (
        is_long and not refers_elsewhere(value)
    )


@lru_cache(maxsize=4096)
def _is_credential(variable: str | bytes) -> bool:
    return names_a_credential(os.fsdecode(variable).upper())
