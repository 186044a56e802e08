"""The variables that tell a client where its provider is."""

from collections.abc import Mapping
from urllib.parse import urlsplit

from pytest_context.errors import UsageError

_DEFAULT_URLS = {
    "ANTHROPIC_BASE_URL": "https://api.anthropic.com",
    "OPENAI_BASE_URL": "https://api.openai.com/v1",
    "GOOGLE_GEMINI_BASE_URL": "https://generativelanguage.googleapis.com",
}
# LangChain and LiteLLM may prefer these, so one that is set would lead past the proxy.
_OTHER_VARIABLES = ("ANTHROPIC_API_URL", "ANTHROPIC_API_BASE", "OPENAI_API_BASE", "GEMINI_API_BASE")

URL_VARIABLES = (*_DEFAULT_URLS, *_OTHER_VARIABLES)


def provider_urls(environment: Mapping[str, str]) -> dict[str, str]:
    """The base URL that each variable stands for."""
    __tracebackhide__ = True
    configured = {name: environment.get(name, "").strip() for name in URL_VARIABLES}
    urls = _DEFAULT_URLS | {name: url for name, url in configured.items() if url}
    for name, url in urls.items():
        if not _is_http_url(url):
            # Not quoted, since it may hold a password.
            raise UsageError(
                f"context_proxy cannot forward to {name}: it must be an http:// or https:// URL"
            )
    return urls


def _is_http_url(url: str) -> bool:
    try:
        parts = urlsplit(url)
        return parts.scheme in ("http", "https") and bool(parts.hostname) and parts.port != 0
    except ValueError:
        return False
