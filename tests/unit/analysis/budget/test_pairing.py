"""Each window is held to its own past, and only interchangeable ones share a worst case."""

import uuid
from fnmatch import fnmatch

import pytest
from hypothesis import given
from hypothesis import strategies as st

from pytest_context.analysis.budget import pairing
from tests.support.runs import LARGE, agent, failure, review, snapshot, text

RESEARCH = "You research one topic."
TEMPLATE = f"Objective: {{}}. {text('rule', 200)}"


def worker(brief, words, *, system=RESEARCH, name="worker", source=None):
    return agent(brief, system, name=name, reads=[text(source or uuid.uuid4().hex[:6], words)])


def pair_of(first, second, small, *, system=RESEARCH):
    return [LARGE, worker(first, 2_000, system=system), worker(second, small, system=system)]


BRIEFS = {
    "english": ("Write the long report on the route.", "Check one fact about the crew."),
    "one word": (TEMPLATE.format("route"), TEMPLATE.format("crew")),
    "one number": ("Summarise chapter 3.", "Summarise chapter 4."),
    "word order": ("Convert miles to leagues now.", "Convert leagues to miles now."),
    "one holds the other": ("Research the crew and the route.", "Research the crew"),
    "chinese": ("请调查这艘船的航线并写出报告", "请调查这艘船的船员并写出报告"),
    "japanese": ("航路についてしらべてください", "のりくみいんについてしらべてください"),
    "thai": ("ค้นคว้าเรื่องเส้นทางของเรือ", "ค้นคว้าเรื่องลูกเรือของเรือ"),
    "russian": ("Изучи маршрут корабля.", "Изучи экипаж корабля."),
    "hindi": ("जहाज़ के मार्ग पर शोध करो", "जहाज़ के चालक दल पर शोध करो"),
}


@pytest.mark.parametrize("system", [RESEARCH, ""])
@pytest.mark.parametrize("briefs", BRIEFS.values(), ids=BRIEFS)
def test_workers_with_different_briefs_do_not_hide_each_other(briefs, system):
    before = pair_of(*briefs, 30, system=system)
    assert not failure(before, pair_of(*briefs, 30, system=system)[::-1])
    assert "grew 30 -> 1,900" in failure(before, pair_of(*briefs, 1_900, system=system)[::-1])


def test_ids_dates_and_temporary_folders_do_not_hide_a_brief():
    def run(small, day):
        def brief(file):
            folder = f"/tmp/pytest-of-me/pytest-{day}/test_it0"
            return f"Job {uuid.uuid4()} of 2031-01-{day}T09:{day}:00. Open {folder}/{file}"

        return pair_of(brief("route.txt"), brief("crew.txt"), small)

    assert not failure(run(30, 11), run(30, 12)[::-1])
    assert "grew 30 -> 900" in failure(run(30, 11), run(900, 12)[::-1])


def test_a_brief_that_is_wholly_rewritten_is_held_to_what_is_left():
    before = pair_of("Write the report.", "Check a fact.", 30)
    assert "grew 30 -> 900" in failure(before, pair_of("Write the report.", "Verify this.", 900))


def test_workers_with_one_brief_are_told_apart_by_what_they_read():
    def run(small):
        sizes = {"atlas": 2_000, "note": small}
        return [LARGE, *(worker("Go on.", words, source=name) for name, words in sizes.items())]

    assert "grew 300 -> 900" in failure(run(300), run(900)[::-1])


@pytest.mark.parametrize(
    "describe",
    [
        lambda topic: {"brief": "Take the next job."},
        lambda topic: {"brief": f"Research the {topic}."},
        lambda topic: {"brief": "Begin.", "system": f"You are the one who researches {topic}."},
    ],
    ids=["one brief", "other topics", "other topics in the system prompt"],
)
def test_interchangeable_workers_share_a_worst_case(describe):
    def run(**sizes):
        return [LARGE, *(worker(words=words, **describe(topic)) for topic, words in sizes.items())]

    before = run(crew=100, route=900, funds=200)
    assert not failure(before, run(wind=800, cargo=700, ports=850))
    assert "grew 900 -> 1,200" in failure(before, run(wind=100, cargo=1_200, ports=100))
    assert not review(before, run(wind=900, cargo=100, ports=200)).fall


def test_numbered_workers_that_swap_jobs_are_interchangeable():
    def run(*jobs):
        return [
            worker(f"You are number {n}.", words, source=job) for n, (job, words) in enumerate(jobs)
        ]

    jobs = [("atlas", 2_000), ("note", 100)]
    assert not failure(run(*jobs), run(*jobs[::-1]))


@pytest.mark.parametrize(
    "opening", [text("shared", 12), text("shared", 3_000), "你是盐业公会的助手。" * 9]
)
def test_roles_that_share_an_opening_are_apart_even_when_it_is_rewritten(opening):
    def run(opening, router):
        roles = (f"{opening} {text('write', 3_000)}", f"{opening} {text('route', router)}")
        return [LARGE, *(agent("Go.", role) for role in roles)]

    rewritten = opening.replace("shared", "common")
    assert not failure(run(opening, 50), run(rewritten, 50)[::-1])
    assert fnmatch(
        failure(run(opening, 50), run(rewritten, 2_900)[::-1]), "system grew * in `agent*"
    )


def test_bare_requests_of_very_different_lengths_are_not_one_role():
    before = [LARGE, agent(text("write", 3_000)), agent(text("route", 50))]
    assert not failure(before, [LARGE, agent(text("pick", 50)), agent(text("draft", 3_000))])
    after = [LARGE, agent(text("pick", 2_900)), agent(text("draft", 3_000))]
    assert "-> 2,90" in failure(before, after)


def test_a_long_prompt_is_not_taken_for_a_short_one_whose_words_it_happens_to_hold():
    before = [agent("Go.", text("write", 900)), agent("Go.", text("route", 12))]
    long = f"{text('route', 6)} {text('write', 350)} {text('draft', 540)}"
    assert not failure(before, [agent("Go.", long), agent("Go.", text("pick", 12))])


def test_a_small_role_that_is_handed_the_prompt_of_a_large_one_is_still_itself():
    writer = text("write", 2_000)
    before = [LARGE, agent("Write.", writer), agent("Route.", "You route.")]
    after = [LARGE, agent("Route.", f"You route. {writer}"), agent("Write.", writer)]
    assert fnmatch(failure(before, after), "system grew * in `agent (You route)`*")


def test_a_name_comes_before_likeness():
    def run(first, second):
        return [agent("Go.", text("long", 900), name=first), agent("Go.", "Short.", name=second)]

    assert fnmatch(
        failure(run("writer", "router"), run("router", "writer")), "system grew * in `router`*"
    )


def test_renamed_windows_are_each_held_to_their_own_past():
    def run(names, router):
        prompts = (text("write", 2_000), text("route", router))
        return [LARGE, *(agent("Go.", p, name=n) for p, n in zip(prompts, names, strict=True))]

    before = run(["writer", "router"], 50)
    assert not failure(before, run(["author", "switch"], 50))
    assert fnmatch(failure(before, run(["author", "switch"], 900)), "system grew * in `switch`*")


def test_an_unnamed_window_with_nothing_left_in_common_is_held_to_the_one_that_has_gone():
    before = [LARGE, agent("Route.", "You route.")]
    assert fnmatch(
        failure(before, [LARGE, agent("Pick.", text("pick", 500))]), "system grew * in `agent`*"
    )


def test_a_new_window_is_named_and_held_to_the_largest_old_one():
    before = [LARGE, agent("Route.", "You route.", name="router")]
    passed = review(before, [LARGE, agent(text("draft", 900), text("judge", 900), name="critic")])
    assert (passed.check.outcome, passed.addition) == ("passed", "new window `critic`")
    assert passed.check.headline.endswith("new window `critic`")
    assert not passed.fall
    large = agent("Judge.", text("judge", 9_000), name="critic")
    assert "new window, held to the largest old one" in failure(before, [LARGE, large])


def test_a_further_worker_is_held_to_its_role():
    before = [LARGE, worker("Research the crew.", 300)]
    assert not failure(before, [*before, worker("Research the route.", 310)])
    assert "grew 300 -> 900" in failure(before, [*before, worker("Research the route.", 900)])


def test_a_window_may_be_split_or_removed():
    whole = agent("Go.", f"{text('find', 300)} {text('sum', 300)}", name="research")
    halves = [agent("Go.", text(stem, 300), name=stem) for stem in ("find", "sum")]
    assert not failure([LARGE, whole], [LARGE, *halves])
    removed = review([LARGE, whole], [LARGE])
    assert (removed.check.outcome, removed.is_outdated) == ("passed", True)


AGENTS = st.lists(
    st.builds(
        lambda brief, system, name, read: agent(brief, system, name=name, reads=[text(*read)]),
        st.sampled_from(["", "Go.", "Research the crew.", "Research the route.", "调查航线"]),
        st.sampled_from(["", RESEARCH, "You research one thing.", text("rule", 300)]),
        st.sampled_from(["agent", "worker", "scout"]),
        st.tuples(st.sampled_from(["atlas", "note"]), st.sampled_from([1, 100, 600])),
    ),
    min_size=1,
    max_size=6,
)


@given(AGENTS.flatmap(lambda agents: st.tuples(st.just(agents), st.permutations(agents))))
def test_the_order_of_windows_changes_neither_the_file_nor_the_verdict(orders):
    before, after = orders
    assert snapshot(*before).figures == snapshot(*after).figures
    result = review(before, after)
    assert (result.check.outcome, result.check.changes, result.is_outdated) == ("passed", [], False)


@given(AGENTS, AGENTS)
def test_lowering_raises_nothing_and_still_passes(before, after):
    before = [*before, LARGE]
    old, result = snapshot(*before).figures, review(before, after)
    if result.check.outcome == "passed":
        for key, entry in result.lowered["windows"].items():
            numbers = [name for name in entry if isinstance(entry[name], int)]
            assert all(entry[name] <= old["windows"][key][name] for name in numbers)
        assert result.lowered["total"] <= old["total"]
        assert not failure(result.renewed, after)
        assert not failure(result.lowered, after)


def test_windows_that_share_only_their_role_are_not_compared_one_by_one(monkeypatch):
    run = [worker(text(f"topic{number}x", 8), 10) for number in range(40)]
    compared, likeness = [], pairing._likeness
    monkeypatch.setattr(pairing, "_likeness", lambda *a: compared.append(a) or likeness(*a))
    assert not failure(run, run)
    assert len(compared) <= 4 * len(run)
