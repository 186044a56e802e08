"""What `pytest-context prune` lists. pytest, in a process of its own, names the tests."""

import json
import subprocess
import sys
from collections.abc import Sequence
from pathlib import Path
from tempfile import TemporaryDirectory

from pytest_context.errors import UsageError
from pytest_context.storage.ownership import Collected, context_folders, module_folders, unowned
from pytest_context.wording import plain


def find_unowned(root: Path) -> list[Path]:
    if not root.is_dir():
        raise UsageError(f"{root} is not a folder")
    contexts = context_folders(root.resolve())
    modules = {
        folder: file
        for folder, files in module_folders(contexts).items()
        for file in files
        if file.suffix == ".py"
    }
    collected = _collect(list(modules.values())) if modules else {}
    # A module that gave no test may have been skipped, and then any test could be in it.
    silent = {folder for folder, module in modules.items() if module not in collected}
    return [folder for folder in unowned(contexts, collected) if folder.parent not in silent]


def _collect(modules: Sequence[Path]) -> dict[Path, Collected]:
    """Naming the modules gets past `testpaths` and `--ignore`. Replay needs no key at import."""
    with TemporaryDirectory(prefix="pytest-context-") as folder:
        listing, arguments = Path(folder, "tests.json"), Path(folder, "modules.txt")
        arguments.write_text("\n".join(map(str, modules)))
        command = [sys.executable, "-m", "pytest", "--collect-only", "--context-mode=replay"]
        command += ["-p", "pytest_context.plugin.listing", f"--context-listing={listing}"]
        command += ["--color=no", "-rE", f"@{arguments}"]
        run = subprocess.run(command, capture_output=True, errors="replace", check=False)
        if not listing.exists():
            lines = (run.stdout + run.stderr).splitlines()
            errors = [line for line in lines if line.startswith(("ERROR ", "E  ", "ERROR:"))]
            cause = plain(next(reversed(errors or lines), "it gave no reason"))
            raise UsageError(f"pytest could not collect the tests, so nothing is pruned: {cause}")
        tests = json.loads(listing.read_text("utf-8"))
    return {Path(module): names for module, names in tests.items()}
