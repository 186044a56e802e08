import re
import tomllib
from pathlib import Path

from packaging.requirements import Requirement
from packaging.version import Version

ROOT = Path(__file__).parents[2]


def test_tox_installs_the_floor_of_every_dependency_and_extra():
    project = tomllib.loads((ROOT / "pyproject.toml").read_text("utf-8"))["project"]
    extras = [line for lines in project["optional-dependencies"].values() for line in lines]
    wanted = map(Requirement, project["dependencies"] + extras)
    floors = {each.name: Version(str(each.specifier).removeprefix(">=")) for each in wanted}
    pins = re.findall(r"^ +([\w-]+)==(\S+)$", (ROOT / "tox.ini").read_text("utf-8"), re.MULTILINE)
    assert {name: Version(pin) for name, pin in pins} == floors
