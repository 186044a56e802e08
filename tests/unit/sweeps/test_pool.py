import asyncio
import threading
from contextvars import ContextVar

import pytest

from pytest_context import UsageError
from pytest_context.sweeps.pool import Pool

PATIENCE = 10
place = ContextVar("place")


@pytest.fixture
def pool():
    pool = Pool()
    yield pool
    pool.close()


def test_jobs_overlap_up_to_the_concurrency_and_keep_their_order(pool):
    together, threads = threading.Barrier(3, timeout=PATIENCE), set()

    def job(number):
        threads.add(threading.get_ident())
        together.wait()
        return number

    assert pool.run([lambda _, n=n: job(n) for n in range(9)], 3) == list(range(9))
    assert len(threads) == 3


@pytest.mark.parametrize("concurrency", [1, 4])
def test_coroutines_share_one_loop_and_see_their_own_jobs_context(pool, concurrency):
    async def look():
        await asyncio.sleep(0)
        return place.get(), asyncio.get_running_loop(), threading.get_ident()

    def job(number, resolve):
        place.set(number)
        return resolve(look())

    jobs = [lambda resolve, n=n: job(n, resolve) for n in range(4)]
    places, loops, threads = zip(*pool.run(jobs, concurrency), *pool.run(jobs, 1), strict=True)
    assert places == (0, 1, 2, 3) * 2
    assert len(set(loops)) == 1
    assert set(threads) == {threading.get_ident()}
    assert place.get(None) is None


def test_a_failure_starts_nothing_more_and_lets_the_others_finish(pool):
    failing, finished = threading.Event(), []

    def slow(_):
        failing.wait(PATIENCE)
        threading.Event().wait(0.1)
        finished.append("slow")

    def fail(_):
        failing.set()
        raise ValueError("broken")

    with pytest.raises(ValueError, match="broken"):
        pool.run([slow, fail, lambda _: finished.append("late")], 2)
    assert finished == ["slow"]


@pytest.mark.parametrize("concurrency", [1, 2])
@pytest.mark.parametrize("kind", [TimeoutError, SystemExit, pytest.fail.Exception])
def test_a_coroutines_error_arrives_as_itself(pool, concurrency, kind):
    error = kind("mine")

    async def fail():
        raise error

    with pytest.raises(kind) as raised:
        pool.run([lambda resolve: resolve(fail())], concurrency)
    assert raised.value is error


def test_an_interrupt_waits_for_nobody_and_a_straggler_does_not_complete(pool):
    started, release, over, reached = threading.Event(), threading.Event(), threading.Event(), []

    def straggler(resolve):
        started.set()
        release.wait(PATIENCE)
        try:
            reached.append(resolve("answer"))
        finally:
            over.set()

    def interrupt(_):
        started.wait(PATIENCE)
        raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        pool.run([straggler, interrupt, reached.append], 2)
    assert not over.is_set()
    release.set()
    assert over.wait(PATIENCE)
    assert reached == []


def test_cancelling_arun_cancels_the_coroutines(pool):
    cancelled = []

    async def main():
        running, stopped = asyncio.Event(), asyncio.Event()

        async def forever():
            running.set()
            try:
                await asyncio.sleep(PATIENCE)
            except asyncio.CancelledError:
                cancelled.append(True)
                stopped.set()
                raise

        task = asyncio.create_task(pool.arun([lambda resolve: resolve(forever())] * 3, 1))
        await running.wait()
        task.cancel()
        await asyncio.wait_for(stopped.wait(), PATIENCE)

    asyncio.run(main())
    assert cancelled == [True]


@pytest.mark.parametrize("concurrency", [1, 2])
def test_inside_a_running_loop_only_plain_jobs_can_block(pool, concurrency):
    async def main():
        assert pool.run([lambda resolve: resolve(1)], concurrency) == [1]
        with pytest.raises(UsageError, match=r"sweep\.arun"):
            pool.run([lambda resolve: resolve(asyncio.sleep(0))], concurrency)

    asyncio.run(main())
