"""Where a running test's checkout and temporary folder are."""

import pytest

from pytest_context.capture.folders import Folders


def folders_of(item: pytest.Item) -> Folders:
    # The public `getbasetemp` would create the folder for a test that has asked for none.
    base = getattr(getattr(item.config, "_tmp_path_factory", None), "_basetemp", None)
    own = (getattr(item, "funcargs", None) or {}).get("tmp_path")
    return Folders(str(item.config.rootpath), str(base or ""), getattr(own, "name", ""))
