"""The ways in which a test can go wrong, told apart by type."""


class ContextRegression(AssertionError):
    """A check failed."""

    # pytest prints this before a failure's first line, where room is short.
    __module__ = "pytest_context"


class ContextError(Exception):
    """A check could not be made."""


class UsageError(ContextError):
    """An argument, an option or a file is not what it has to be."""


class MissingRecording(ContextError):
    """A call was to be replayed, and nothing recorded corresponds to it."""


class StaleRecording(ContextError):
    """The requests have changed since they were recorded, so the old replies cannot be judged."""


class ProviderOutage(ContextError):
    """A call failed for the provider's reasons, and the agent carried on without it."""


class LimitReached(ContextError):
    """A trial reached `max_calls`, or the run reached `--context-max-tokens`."""


class ContextWarning(UserWarning):
    """A result stands, with a reservation."""
