from tests.support import preloaded  # noqa: F401
