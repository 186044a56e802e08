"""Test Magallanes with no key and no network, print the report, and write it as a page."""

import subprocess
import sys
import sysconfig
from pathlib import Path

PROJECT = Path(__file__).resolve().parent
RESULTS = Path("results", "demo")
PAGE = RESULTS / "report.html"

PYTEST = ["pytest", "--quiet", "--context-mode=replay", "-p", "no:randomly", "-p", "no:asyncio"]
REAL_SIZE = "tests/test_scripted.py"
QUALITY = "tests/test_sweeps.py::test_distractors"
MODELS = ["smollm2-360m", "smollm2-135m"]

OPENING = """\
Magallanes is a research agent. Three tests run it over 30 long documents, with
a script in the model's place. The fourth replays a small real model's answers.
"""


def run(program: str, *arguments: str, is_shown: bool = True) -> None:
    output = None if is_shown else subprocess.PIPE
    command = [str(Path(sysconfig.get_path("scripts"), program)), *arguments]
    done = subprocess.run(command, cwd=PROJECT, stdout=output, text=True, check=False)
    if done.returncode:
        print(done.stdout or "", end="")
        sys.exit(done.returncode)


def main() -> None:
    print(OPENING, flush=True)
    shown = [f"--context-model={MODELS[0]}", "--context-report", f"--context-html={PAGE}"]
    run(*PYTEST, REAL_SIZE, QUALITY, *shown)

    print("\nThe same curves for both recorded models:\n", flush=True)
    results = {model: str(RESULTS / f"{model}.json") for model in MODELS}
    for model, file in results.items():
        run(*PYTEST, QUALITY, f"--context-model={model}", f"--context-json={file}", is_shown=False)
    run("pytest-context", "report", *results.values())

    print(f"\nTo see what filled each context, open this page:\n{PROJECT / PAGE}")


if __name__ == "__main__":
    main()
