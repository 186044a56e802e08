"""An orchestrator that briefs read-only workers, and alone writes the report."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial

from magallanes import prompts, tools, workers
from magallanes.agent import Agent
from magallanes.claims import nearest_source, parse_claims
from magallanes.compaction import compact
from magallanes.desk import Desk
from magallanes.library import Library, Source
from magallanes.messages import Message
from magallanes.model import Model
from magallanes.plan import Ask, Call, Plan
from magallanes.task import Task


@dataclass(frozen=True)
class Orchestrator:
    model: Model
    documents: Sequence[Source]
    compact_above: int = 20_000
    """The size of the thread, in characters, past which it is compacted."""
    documents_per_question: int = 2
    """How many documents a researcher may read."""

    def run(self, task: Task) -> str:
        """Research the task and return the report."""
        library, desk = Library(self.documents), Desk()
        research = partial(workers.research, self.model, library, task, self.documents_per_question)
        toolbox = [
            tools.delegate(noted(desk, research)),
            tools.verify(noted(desk, partial(workers.verify, self.model, library))),
            tools.write_section(desk),
        ]

        def shorten(messages: list[Message]) -> list[Message]:
            opening = f"{task.text}\n\n{desk.recap()}"
            return compact(messages, opening=opening, limit=self.compact_above)

        system = prompts.for_writer(prompts.ORCHESTRATOR, self.model)
        Agent("orchestrator", self.model, system, toolbox, plan(task), shorten).run(task.text)
        return desk.report()


def noted(desk: Desk, worker: Callable[..., str]) -> Callable[..., str]:
    """The worker, with each distillate also kept on the desk."""

    def run(**arguments: str) -> str:
        distillate = worker(**arguments)
        desk.notes.append(distillate)
        return distillate

    return run


def plan(task: Task) -> Plan:
    claims = yield [Call("delegate", question=subtopic.question) for subtopic in task.subtopics]
    verdicts = yield [Call("verify", claims=claims)]
    texts = {id: claim for claim, id in parse_claims(claims)}
    supported = {id for _, id in parse_claims(verdicts)}
    for subtopic in task.subtopics:
        finding = yield Ask(subtopic.question, subtopic.opening)
        id = nearest_source(finding, texts)
        text = f"{finding} [{id}]" if id in supported else f"{finding} (unverified)"
        yield [Call("write_section", title=subtopic.title, text=text)]
    return "The report is written."
