import sys
from concurrent.futures import ThreadPoolExecutor
from time import sleep
from types import ModuleType

import pluggy

from pytest_context.extensions import _register


def test_a_module_that_was_imported_again_takes_its_earlier_selfs_place():
    manager, first, second = pluggy.PluginManager("pytest"), ModuleType("a"), ModuleType("a")
    for module in (first, first, second):
        _register(manager, [module])
    assert manager.get_plugins() == {second}


def test_threads_that_come_together_register_a_module_once():
    class Slow(pluggy.PluginManager):
        def register(self, plugin, name=None):
            sleep(0.01)
            return super().register(plugin, name)

    manager = Slow("pytest")
    with ThreadPoolExecutor(4) as pool:
        list(pool.map(_register, [manager] * 4, [[sys]] * 4))
    assert manager.get_plugins() == {sys}
