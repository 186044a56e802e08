from importlib import import_module
from operator import attrgetter

import pytest

from pytest_context import UsageError
from pytest_context.capture.patches import PRIVATE_NAMES, require_private_names

NAMES = pytest.mark.parametrize(
    ("module", "name"),
    [(module, name) for module in PRIVATE_NAMES for name in PRIVATE_NAMES[module]],
)


@NAMES
def test_each_exists(module, name):
    attrgetter(name)(import_module(module))
    require_private_names(module)


@NAMES
def test_one_that_is_missing_is_named_in_one_line(module, name, monkeypatch):
    owner, _, attribute = name.rpartition(".")
    holder = attrgetter(owner)(import_module(module)) if owner else import_module(module)
    with monkeypatch.context() as patch:
        for each in getattr(holder, "__mro__", [holder]):
            if attribute in vars(each):
                patch.delattr(each, attribute)
        with pytest.raises(
            UsageError, match=rf"^pytest-context relies on {module}\..*{attribute}.*$"
        ):
            require_private_names(module)
