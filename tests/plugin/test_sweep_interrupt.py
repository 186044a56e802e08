"""Ctrl-C in a concurrent sweep, sent to a real process."""

import signal
import subprocess
import sys
import threading

import pytest

PATIENCE = 60
SYSTEMS = {
    "threads": """
        def agent(trial):
            return httpx2.post(**request(trial)).is_success
        """,
    "coroutines": """
        async def agent(trial):
            async with httpx2.AsyncClient() as client:
                return (await client.post(**request(trial))).is_success
        """,
}
TEST = """
        import os

        import httpx2

        def request(trial):
            message = {"role": "user", "content": str(trial.length)}
            body = {"model": "scripted", "max_tokens": 9, "messages": [message]}
            url = os.environ["ANTHROPIC_BASE_URL"] + "/v1/messages"
            return {"url": url, "json": body, "timeout": None}
        %s
        def test_agent(sweep):
            sweep(agent, lengths=range(8), seed=1, concurrency=2)
"""


@pytest.mark.skipif(sys.platform == "win32", reason="SIGINT cannot be sent to one process")
@pytest.mark.parametrize("kind", SYSTEMS)
def test_an_interrupt_stops_at_once_and_keeps_the_completed_trials(pytester, model, kind):
    stuck, release = threading.Semaphore(0), threading.Event()

    def lengths():
        return sorted(int(body["messages"][0]["content"]) for body in model.requests)

    def script(body):
        if int(body["messages"][0]["content"]) >= 3:
            stuck.release()
            release.wait(2 * PATIENCE)
        return "fine"

    model.script = script
    pytester.makepyfile(TEST % SYSTEMS[kind])
    process = subprocess.Popen(
        [sys.executable, "-m", "pytest", "--context-mode=record"],
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        text=True,
        # A shell ignores SIGINT for its background jobs, and children inherit that.
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
    )
    try:
        assert all(stuck.acquire(timeout=PATIENCE) for _ in range(2))
        process.send_signal(signal.SIGINT)
        output, _ = process.communicate(timeout=PATIENCE)
    finally:
        process.kill()
        release.set()
    assert process.returncode == pytest.ExitCode.INTERRUPTED, output
    assert lengths() == [0, 1, 2, 3, 4]

    model.requests.clear()
    pytester.runpytest("--context-mode=record").assert_outcomes(passed=1)
    assert lengths() == [3, 4, 5, 6, 7]
