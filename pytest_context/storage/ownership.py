"""Which folders in `__context__` no test owns. Where that is in doubt, a folder is owned.

1. A module's folder is owned while a file of that name lies beside `__context__`.
2. In it, a folder is owned by the test that pytest collected under its name.
3. A test or a class that the source defines or imports, and that was not collected, owns every
   folder that could be its own. It may exist only on another platform.
4. So does a test whose parameters are computed, since they may depend on an option or a file.
5. A symbolic link is never followed or listed, and what it leads to is owned.
6. A shared run's folder is owned while its module's is, since its name is known only once it runs.
   So is the folder `conftest`, which also holds the runs of installed plugins' fixtures.

Example: `test_a` has the parameters `["x"]`. The folders of `test_a[y]` and `test_b` are not owned.
Were the parameters `load_cases()`, only that of `test_b` would be listed.
"""

import ast
import os
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import TypeAlias

from pytest_context.storage.paths import FOLDER_NAME, SHARED_PREFIX, folder_of_test, safe_name

# The tests of one module, as in `TestShip::test_sails[2]`, each with its parameters' names.
Collected: TypeAlias = Mapping[str, Sequence[str]]

_Function: TypeAlias = ast.FunctionDef | ast.AsyncFunctionDef


def context_folders(root: Path) -> list[Path]:
    walk = project_folders(root)
    return sorted(parent / FOLDER_NAME for parent, folders, _ in walk if FOLDER_NAME in folders)


def project_folders(root: Path) -> Iterator[tuple[Path, list[str], list[str]]]:
    """As `os.walk`, but not into hidden folders or other people's packages."""
    for parent, folders, files in os.walk(root):
        yield Path(parent), list(folders), files
        is_environment = "pyvenv.cfg" in files or "conda-meta" in folders
        skipped = (FOLDER_NAME, "node_modules", "site-packages", "__pycache__")
        folders[:] = [
            name for name in folders if not (is_environment or name[0] == "." or name in skipped)
        ]


def module_folders(contexts: Sequence[Path]) -> dict[Path, list[Path]]:
    """Each module's folder, and the files beside its `__context__` that have its name."""
    found = {}
    for context in contexts:
        files = [path for path in sorted(context.parent.iterdir()) if not path.is_dir()]
        for folder in [] if context.is_symlink() else _real_folders(context):
            if folder.name != "conftest":
                found[folder] = [path for path in files if safe_name(path.stem) == folder.name]
    return found


def unowned(contexts: Sequence[Path], collected: Mapping[Path, Collected]) -> list[Path]:
    """The folders of modules that are gone, and of tests that are gone from a Python module."""
    found = []
    for folder, files in module_folders(contexts).items():
        module = next((file for file in files if file.suffix == ".py"), None)
        if not files:
            found.append(folder)
        elif module:
            found += _unowned_tests(folder, module, collected.get(module, {}))
    linked = [link.resolve() for context in contexts for link in _links(context)]
    return [
        folder
        for folder, real in zip(found, map(Path.resolve, found), strict=True)
        if not any(real.is_relative_to(path) or path.is_relative_to(real) for path in linked)
    ]


def _real_folders(parent: Path) -> list[Path]:
    return [path for path in sorted(parent.iterdir()) if path.is_dir() and not path.is_symlink()]


def _links(context: Path) -> Iterator[Path]:
    return filter(Path.is_symlink, [context, *context.rglob("*")])


def _unowned_tests(folder: Path, module: Path, tests: Collected) -> list[Path]:
    try:
        source = ast.parse(module.read_bytes())
    except (OSError, SyntaxError, ValueError):
        return []
    definitions = dict(_definitions(source, ""))
    parameters = {name.partition("[")[0]: set(names) for name, names in tests.items()}
    in_doubt = [
        name
        for name in definitions
        if not any(f"{t}::".startswith(f"{name}::") for t in parameters)
    ]
    in_doubt += [
        name
        for name, used in parameters.items()
        if not used <= _literal_parameters(definitions.get(name))
    ]
    owned = {folder_of_test(folder, test).name for test in tests}
    stems = tuple(f"{safe_name(name).partition('+')[0]}-" for name in in_doubt)
    stems += (SHARED_PREFIX, SHARED_PREFIX.replace(".", "-"))
    return [
        path
        for path in _real_folders(folder)
        if path.name not in owned and not f"{path.name.partition('+')[0]}-".startswith(stems)
    ]


def _definitions(node: ast.AST, prefix: str) -> Iterator[tuple[str, ast.AST]]:
    """Functions, classes and imports, by the names that pytest gives them, even in an `if`."""
    for child in ast.iter_child_nodes(node):
        if isinstance(child, _Function | ast.ClassDef):
            yield prefix + child.name, child
        elif isinstance(child, ast.alias):
            yield prefix + (child.asname or child.name), child
        if isinstance(child, ast.ClassDef):
            yield from _definitions(child, f"{prefix}{child.name}::")
        elif not isinstance(child, _Function | ast.expr):
            yield from _definitions(child, prefix)


def _literal_parameters(function: ast.AST | None) -> set[str]:
    """The names of the parameters whose values the function's own decorators spell out."""
    names: set[str] = set()
    for decorator in getattr(function, "decorator_list", ()):
        match decorator:
            case ast.Call(ast.Attribute(attr="parametrize"), [ast.Constant(str(listed)), *_]):
                used = {node.id for node in ast.walk(decorator) if isinstance(node, ast.Name)}
                if used <= {"pytest", "mark"}:
                    names.update(name.strip() for name in listed.split(","))
    return names
