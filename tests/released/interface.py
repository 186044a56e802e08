"""The public interface as plain data, and the ways in which a later one can break it.

To freeze a release: `python -m tests.released.interface > tests/released/<commit>/interface.json`
"""

import argparse
import dis
import inspect
import json
import re
from types import ModuleType, SimpleNamespace

import pytest_context
from pytest_context import cli, hooks, plugin

# Users get the other classes from a fixture or a function, and have no way to construct them.
CONSTRUCTED = ("Document", "Elbow", "Parts", "Regression", "Trace", "window")
PROTOCOL_METHODS = ("__call__", "__enter__", "__exit__", "__getitem__", "__iter__")
POSITIONAL = ("POSITIONAL_ONLY", "POSITIONAL_OR_KEYWORD")


def describe():
    values = {name: getattr(pytest_context, name) for name in pytest_context.__all__}
    for name, module in list(values.items()):
        if isinstance(module, ModuleType):
            values |= {f"{name}.{each}": getattr(module, each) for each in module.__all__}
    classes = {name: value for name, value in values.items() if inspect.isclass(value)}
    functions = {name: value for name, value in values.items() if inspect.isfunction(value)}
    functions |= {name: classes[name] for name in CONSTRUCTED}
    functions |= {
        f"{name}.{member}": method
        for name, kind in classes.items()
        for member in members(kind)
        if inspect.isroutine(method := getattr(kind, member, None))
    }
    return {
        "names": sorted(values),
        "members": {name: members(kind) for name, kind in classes.items()},
        "bases": {name: bases(kind) for name, kind in classes.items()},
        "signatures": {name: parameters(function) for name, function in functions.items()},
        "hooks": {
            name: list(inspect.signature(spec).parameters)
            for name, spec in vars(hooks).items()
            if name.startswith("pytest_context_")
        },
        "options": options(),
        "commands": commands(),
    }


def members(kind):
    steps = dis.get_instructions(kind.__init__) if inspect.isfunction(kind.__init__) else ()
    assigned = [step.argval for step in steps if step.opname == "STORE_ATTR"]
    names = {*vars(kind), *getattr(kind, "__annotations__", ()), *assigned}
    return sorted(name for name in names if name[0] != "_" or name in PROTOCOL_METHODS)


def bases(kind):
    return [base.__name__ for base in kind.__mro__ if issubclass(base, BaseException)]


def parameters(function):
    """Each as `[name, kind]`, and then its default if it has one."""
    return [
        [each.name, each.kind.name, *([] if each.default is each.empty else [repr(each.default)])]
        for each in inspect.signature(function).parameters.values()
        if each.name != "self" and not each.name.startswith("_")
    ]


def options():
    """pytest's flags and ini keys."""
    found = {}

    def add(name, *_, **settings):
        found[name] = {
            "default": settings.get("default"),
            "is_switch": settings.get("action") == "store_true",
            "choices": list(settings.get("choices", ())),
        }

    group = SimpleNamespace(addoption=add)
    plugin.pytest_addoption(SimpleNamespace(getgroup=lambda *_: group, addini=add))
    return found


def commands():
    """Each command's flags, and whether each is a switch."""
    (subcommands,) = (
        a for a in cli._parser()._actions if isinstance(a, argparse._SubParsersAction)
    )
    return {
        name: {
            flag: action.nargs == 0 for action in parser._actions for flag in action.option_strings
        }
        for name, parser in subcommands.choices.items()
    }


def breaks(old, new):
    """Why a call that the `old` parameters took could fail, or mean something else, with `new`."""
    by_name = {each[0]: each for each in new}
    positional = [each for each in new if each[1] in POSITIONAL]
    for place, (name, kind, *default) in enumerate(old):
        if kind.startswith("VAR_"):
            if kind not in (each[1] for each in new):
                yield f"*{name} is gone"
            continue
        now = by_name.get(name)
        if kind in POSITIONAL:
            now = positional[place] if place < len(positional) else None
        if now is None or (
            kind != "POSITIONAL_ONLY" and (now[0] != name or now[1] == POSITIONAL[0])
        ):
            yield f"{name} is gone or has moved"
        elif default and now[2:] != default:
            yield f"the default of {name} has changed"
    taken = [each[0] for each in (*old, *positional[: sum(each[1] in POSITIONAL for each in old)])]
    for name, kind, *default in new:
        if not (default or kind.startswith("VAR_") or name in taken):
            yield f"{name} is new and required"


if __name__ == "__main__":
    text = json.dumps(describe(), indent=1, sort_keys=True)
    # A list of plain values on one line keeps the file readable.
    print(
        re.sub(
            r'\[\s+((?:"(?:[^"\\]|\\.)*",?\s+)+)\]', lambda m: json.dumps(json.loads(m[0])), text
        )
    )
