"""The paths of the proxy's URLs: a token, and then the path that the provider is to get."""

import re
import secrets

_PATH = re.compile(r"/pytest-context-([0-9a-f]{32})(?=[/?]|$)(.*)", re.DOTALL)


def new_token() -> str:
    return secrets.token_hex(16)


def prefix_of(token: str) -> str:
    return f"/pytest-context-{token}"


def split_path(path: str) -> tuple[str, str]:
    """The token and what follows it. The token is empty for a path that is not the proxy's."""
    found = _PATH.fullmatch(path)
    return (found[1], found[2]) if found else ("", path)
