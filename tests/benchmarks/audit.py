"""`pytest-context audit` on a 100 MB Claude Code log, against only parsing the log's JSON.

Run `python -m tests.benchmarks.audit [LOG]`. Without LOG, a seeded log is generated.
"""

import json
import random
import sys
import tempfile
import uuid
from datetime import UTC, datetime, timedelta
from importlib.util import find_spec
from pathlib import Path

from tests.benchmarks.processes import compare, show_ratios

SIZE = 100_000_000
ROUNDS = 4
TURNS_BETWEEN_COMPACTIONS = 100

PARSE = "import json, sys\nfor line in open(sys.argv[1], encoding='utf-8'): json.loads(line)"
AUDIT = "import sys\nfrom pytest_context.cli import main\nsys.exit(main(['audit', sys.argv[1]]))"
WITHOUT_PRICES = "import sys\nsys.modules['genai_prices'] = None\n"


class LogWriter:
    """Rows as Claude Code 2.1 writes them: a row for each block, hook rows, each result twice."""

    def __init__(self, file):
        self.file = file
        self.random = random.Random(0)
        self.session = self.new_id()
        self.parent = None
        self.time = datetime(2026, 1, 1, tzinfo=UTC)
        self.context = 20_000
        modules = sorted(Path(json.__file__).parents[1].glob("[a-m]*.py"))
        self.code = [line for m in modules for line in m.read_text("utf-8").splitlines()]

    def new_id(self):
        return str(uuid.UUID(int=self.random.getrandbits(128)))

    def text(self, lines):
        """Real code, shuffled, so that no two texts are equal and no cache can help."""
        return "\n".join(self.random.choices(self.code, k=lines))

    def row(self, kind, **fields):
        self.time += timedelta(seconds=1)
        row = {
            "parentUuid": self.parent,
            "isSidechain": False,
            "userType": "external",
            "cwd": "/project",
            "sessionId": self.session,
            "version": "2.1.39",
            "gitBranch": "main",
            "type": kind,
            "uuid": self.new_id(),
            "timestamp": self.time.isoformat(timespec="milliseconds"),
            **fields,
        }
        self.parent = row["uuid"]
        self.file.write(json.dumps(row, separators=(",", ":"), ensure_ascii=False) + "\n")

    def compaction(self):
        self.parent, self.context = None, 22_000
        self.row("system", subtype="compact_boundary", compactMetadata={"trigger": "auto"})
        self.row("user", isCompactSummary=True, message={"role": "user", "content": self.text(150)})

    def turn(self):
        call_id = f"toolu_{self.new_id()}"
        message = {
            "id": f"msg_{self.new_id()}",
            "model": "claude-sonnet-4-5-20250929",
            "role": "assistant",
            "usage": {
                "input_tokens": 3,
                "cache_creation_input_tokens": 1_500,
                "cache_read_input_tokens": self.context,
                "cache_creation": {"ephemeral_5m_input_tokens": 1_500},
                "output_tokens": 150,
                "service_tier": "standard",
            },
        }
        tool = self.random.choice(["Read", "Bash", "Grep", "Edit"])
        call = {"type": "tool_use", "id": call_id, "name": tool, "input": {"text": self.text(5)}}
        for block in ({"type": "text", "text": self.text(6)}, call):
            self.row("assistant", message={**message, "content": [block]}, requestId=call_id)
        for event in ("PreToolUse", "PreToolUse", "PostToolUse", "PostToolUse"):
            data = {"type": "hook_progress", "hookEvent": event, "command": "hooks/check.sh"}
            self.row("progress", data=data, toolUseID=call_id, parentToolUseID=call_id)
        output = self.text(self.random.randint(1, 200))
        result = {"type": "tool_result", "tool_use_id": call_id, "content": output}
        message = {"role": "user", "content": [result]}
        self.row("user", message=message, toolUseResult={"stdout": output, "stderr": ""})
        self.context += 250 + len(output) // 3


def write_log(path):
    with path.open("w", encoding="utf-8") as file:
        writer = LogWriter(file)
        while file.tell() < SIZE:
            writer.compaction()
            for _ in range(TURNS_BETWEEN_COMPACTIONS):
                writer.turn()


def main():
    programs = {"parsing": PARSE, "audit": WITHOUT_PRICES + AUDIT}
    if find_spec("genai_prices"):
        programs["audit with the prices extra"] = AUDIT
    with tempfile.TemporaryDirectory() as folder:
        log = Path(sys.argv[1]).resolve() if len(sys.argv) > 1 else Path(folder, "session.jsonl")
        if len(sys.argv) == 1:
            write_log(log)
        print(f"A log of {log.stat().st_size / 1e6:.0f} MB. CPU time is the best of {ROUNDS}.")
        commands = {name: [sys.executable, "-c", p, str(log)] for name, p in programs.items()}
        costs = compare(commands, folder, ROUNDS)
    show_ratios({name: cost.seconds for name, cost in costs.items()})
    print(f"  peak memory: {max(cost.megabytes for cost in costs.values()):.0f} MB")


if __name__ == "__main__":
    main()
