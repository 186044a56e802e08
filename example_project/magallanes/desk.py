"""What the agent keeps outside its messages, where no compaction can lose it."""

from dataclasses import dataclass, field


@dataclass
class Desk:
    sections: dict[str, str] = field(default_factory=dict)
    notes: list[str] = field(default_factory=list)

    def write_section(self, title: str, text: str) -> str:
        self.sections[title] = text
        return "Saved."

    # Tools run in parallel. Both views sort, so the order of finishing never reaches a prompt.

    def report(self) -> str:
        return "\n\n".join(f"## {title}\n{text}" for title, text in sorted(self.sections.items()))

    def recap(self) -> str:
        return "\n\n".join(["Notes so far:", *sorted(self.notes), "Draft so far:", self.report()])
