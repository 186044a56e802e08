"""Workers read in a window of their own and hand back a distillate. They never write."""

from magallanes import prompts, tools
from magallanes.agent import Agent
from magallanes.claims import nearest_source, parse_claims
from magallanes.library import Library, parse_listing, words
from magallanes.messages import Message, text_of
from magallanes.model import Model
from magallanes.plan import Ask, Call, Plan, search_and_read
from magallanes.task import Task


def research(model: Model, library: Library, task: Task, documents: int, question: str) -> str:
    toolbox = [tools.search(library), tools.read(library)]
    plan = research_plan(task, documents, question)
    researcher = Agent("researcher", model, prompts.WORKER, toolbox, plan)
    brief = prompts.RESEARCH_BRIEF.format(question=question, documents=documents)
    return distil(researcher.run(brief))


def verify(model: Model, library: Library, claims: str) -> str:
    verifier = Agent("verifier", model, prompts.WORKER, [tools.read(library)], verify_plan(claims))
    return distil(verifier.run(prompts.VERIFY_BRIEF.format(claims=claims)))


def distil(transcript: list[Message]) -> str:
    """Only the worker's last word crosses to the orchestrator."""
    return text_of(transcript[-1])


def research_plan(task: Task, documents: int, question: str) -> Plan:
    opening = next(topic.opening for topic in task.subtopics if topic.question == question)
    texts = yield from search_and_read(question, documents)
    finding = yield Ask(question, opening)
    return f"- {finding} [{nearest_source(finding, texts)}]"


def verify_plan(claims: str) -> Plan:
    supported, gaps = [], []
    for claim, id in parse_claims(claims):
        source = parse_listing((yield [Call("read", id=id)])).get(id, "")
        question = Ask(f'Does this document say "{claim}"? Yes or no?', "Answer:")
        agreed = (yield question).lower().startswith("answer: yes")
        # A small model says yes to false claims too, so the words must also be in the source.
        if agreed and words(claim) <= words(source):
            supported.append(f"- Supported [{id}]")
        else:
            gaps.append(f"- Not supported [{id}]")
    return "\n".join([*supported, "## Gaps", *gaps] if gaps else supported)
