"""A user's project, in which a test can change the agent between two runs of pytest."""

AGENT = """
import anthropic
import pytest

from tests.support.agents import TOPICS, answer, ask, document, loop

SYSTEM = "You research one topic."
SENTENCES = 40
TOOLS = {"read": lambda topic: document(topic, SENTENCES)}
client = anthropic.Anthropic(max_retries=1)


def research(topic="route"):
    return answer(loop(client, f"Research the {topic}.", TOOLS, system=SYSTEM))
"""


class Project:
    def __init__(self, pytester, model, monkeypatch):
        self.pytester, self.model, self._monkeypatch = pytester, model, monkeypatch
        self.file = pytester.path / "test_agent.py"

    def write(self, tests):
        self.pytester.makepyfile(test_agent=AGENT + "\n\n" + tests)

    def change(self, old, new):
        source = self.file.read_text()
        assert old in source
        self.file.write_text(source.replace(old, new))

    def run(self, *options, subprocess=False):
        run = (
            self.pytester.runpytest_subprocess if subprocess else self.pytester.runpytest_inprocess
        )
        return run(*options)

    def record(self, *options):
        """Record, and from then on have no key."""
        self.run("--context-mode=record", *options).assert_outcomes(passed=self.count_tests())
        self._monkeypatch.delenv("ANTHROPIC_API_KEY")
        self.model.requests.clear()

    def count_tests(self):
        return self.file.read_text().count("def test_")

    def files(self):
        paths = sorted((self.pytester.path / "__context__").rglob("*"))
        return {path: path.read_bytes() for path in paths if path.is_file()}

    def only(self, name):
        [path] = [path for path in self.files() if path.name == name]
        return path
