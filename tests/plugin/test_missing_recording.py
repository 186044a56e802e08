"""A call that a replay cannot answer ends the agent at once, and harms no other test."""

import pytest
import tenacity  # noqa: F401  (an in-process run forgets the modules that it imports)

RETRYING = """
import asyncio, queue, threading, tenacity
from concurrent.futures import ThreadPoolExecutor

def pause(seconds):
    print("paused", "to retry")

def by_hand():
    for _ in range(3):
        try: return research()
        except Exception: pause(60)

@tenacity.retry(
    retry=tenacity.retry_if_not_exception_type(KeyboardInterrupt),
    stop=tenacity.stop_after_attempt(3),
    sleep=pause,
)
def with_tenacity():
    research()

def in_a_pool():
    ThreadPoolExecutor().submit(by_hand).result()

def in_a_task_group():
    async def work():
        by_hand()
    async def main():
        async with asyncio.TaskGroup() as group:
            group.create_task(work())
    asyncio.run(main())

def through_a_queue():
    answers = queue.Queue()
    def work():
        try: answers.put(research())
        except Exception as error: answers.put(error)
    threading.Thread(target=work).start()
    try: answers.get(timeout=20)
    except queue.Empty: pause(20)
"""
MISSING = "E *MissingRecording: * has no recording"


@pytest.mark.parametrize(
    "agent", ["by_hand", "with_tenacity", "in_a_pool", "in_a_task_group", "through_a_queue"]
)
def test_the_agent_does_not_wait(agent, project):
    project.write(f"{RETRYING}\ndef test_agent(token_budget):\n    {agent}()")
    result = project.run("--context-mode=replay")
    result.assert_outcomes(failed=1)
    result.stdout.fnmatch_lines([f">*{agent}()", MISSING] if "queue" not in agent else [MISSING])
    result.stdout.no_fnmatch_line("paused to retry")


@pytest.mark.parametrize("concurrency", [1, 2])
@pytest.mark.parametrize("system", ["by_hand()", "asyncio.to_thread(by_hand)"])
def test_nor_does_a_trial(system, concurrency, project):
    project.write(f"""{RETRYING}
def test_curve(sweep):
    sweep(lambda _: {system}, score=bool, lengths=[0, 1, 2, 3], seed=1, concurrency={concurrency})
""")
    result = project.run("--context-mode=replay")
    result.stdout.fnmatch_lines([MISSING])
    result.stdout.no_fnmatch_line("paused to retry")


def test_a_fixture_that_it_ends_serves_the_next_test(project):
    project.write("""
@pytest.fixture
def answered(calls):
    return calls and research()

@pytest.mark.parametrize("calls", [True, False])
def test_agent(token_budget, answered): pass
""")
    result = project.run("--context-mode=replay")
    result.assert_outcomes(errors=1, passed=1)
    result.stdout.fnmatch_lines([MISSING])
