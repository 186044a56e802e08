"""Where an HTTP request carries credentials."""

from collections.abc import Mapping

from pytest_context.content import Json
from pytest_context.protocols.registry import SDKS
from pytest_context.redaction import REDACTED

_CREDENTIAL_HEADERS = sorted({name for sdk in SDKS for name in sdk.credential_headers})
# A shorter key is a stand-in such as "local", which may well be a word of the prompt.
_SHORTEST_CREDENTIAL = 16
_CREDENTIAL_FIELDS = ("authorization_token", "authorization", "headers")


def credentials_in(headers: Mapping[str, str]) -> tuple[str, ...]:
    values = (headers.get(name, "").removeprefix("Bearer ") for name in _CREDENTIAL_HEADERS)
    return tuple(value for value in values if len(value) >= _SHORTEST_CREDENTIAL)


def blank_credential_fields(body: Json) -> Json:
    """An MCP server's entry carries its token, and its URL may."""
    for remote in _dictionaries(body.get("mcp_servers")) + _dictionaries(body.get("tools")):
        for name in (*_CREDENTIAL_FIELDS, "url", "server_url"):
            if name in remote:
                remote[name] = REDACTED
    return body


def _dictionaries(value: object) -> list[Json]:
    return [item for item in value if isinstance(item, dict)] if isinstance(value, list) else []
