"""One agent that does everything in one conversation, and only ever appends to it."""

from collections.abc import Sequence
from dataclasses import dataclass

from magallanes import prompts, tools
from magallanes.agent import Agent
from magallanes.claims import nearest_source
from magallanes.desk import Desk
from magallanes.library import Library, Source
from magallanes.model import Model
from magallanes.plan import Ask, Call, Plan, search_and_read
from magallanes.task import Task

HITS = 50


@dataclass(frozen=True)
class Monolith:
    model: Model
    documents: Sequence[Source]
    snippets: bool = False
    """Read a few paragraphs of each document, and not all of it."""

    def __post_init__(self) -> None:
        if self.snippets and not self.model.chooses_tools:
            raise ValueError(f"{self.model.name} follows a fixed plan, which reads no snippets")

    def run(self, task: Task) -> str:
        """Research the task and return the report."""
        library, desk = Library(self.documents), Desk()
        read = tools.read_snippets if self.snippets else tools.read
        toolbox = [tools.search(library), read(library), tools.write_section(desk)]
        system = prompts.for_writer(prompts.MONOLITH, self.model)
        Agent("monolith", self.model, system, toolbox, plan(task)).run(task.text)
        return desk.report()


def plan(task: Task) -> Plan:
    texts = yield from search_and_read(task.ship, HITS)
    for subtopic in task.subtopics:
        finding = yield Ask(subtopic.question, subtopic.opening)
        text = f"{finding} [{nearest_source(finding, texts)}]"
        yield [Call("write_section", title=subtopic.title, text=text)]
    return "The report is written."
