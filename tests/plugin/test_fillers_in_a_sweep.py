import anthropic
import pytest
from langchain.agents import create_agent
from langchain_anthropic import ChatAnthropic

from pytest_context import fillers
from tests.support.histories import assert_valid_request, blocks_of
from tests.support.trials import trial_of

TASK = {"role": "user", "content": "What now?"}


@pytest.mark.parametrize("filler", [fillers.conversation(), fillers.trajectory()], ids=repr)
def test_the_sdk_and_langchain_send_the_same_valid_history(model, filler):
    trial = trial_of(filler.documents(3, unit="documents", seed=0, count=len))
    with anthropic.Anthropic() as client:
        client.messages.create(model="m", max_tokens=9, messages=[*trial.messages, TASK])
    agent = create_agent(ChatAnthropic(model="claude-haiku-4-5"))
    agent.invoke({"messages": [*trial.messages, ("user", TASK["content"])]})

    direct, through_langchain = (request["messages"] for request in model.requests)
    assert_valid_request(through_langchain)
    assert [*map(blocks_of, through_langchain)] == [*map(blocks_of, direct)]


def test_lengths_in_tokens_follow_the_model_of_the_run(pytester):
    pytester.makepyfile(
        """
        import pytest
        from pytest_context import count, fillers

        @pytest.mark.sweep(lengths=[0, 50, 700, 9_000], unit="tokens", seed=3)
        @pytest.mark.parametrize("filler", [fillers.conversation(), fillers.trajectory()])
        def test_length(sweep, context_model, filler):
            def size(messages):
                task = {"role": "user", "content": "Go."}
                return count(model=context_model, messages=[*messages, task]).total

            def is_as_long_as_asked(trial):
                return size(trial.messages) - size([]) == pytest.approx(trial.length, rel=0.05)

            sweep(is_as_long_as_asked, filler=filler).assert_score(at_least=1)
        """
    )
    pytester.runpytest("--context-model=claude-opus-4-7").assert_outcomes(passed=2)


def test_a_small_corpus_is_refused_before_any_trial(pytester):
    pytester.makefile(".txt", **{"corpus/a": "One.", "corpus/b": "Two."})
    pytester.makepyfile(
        """
        from pytest_context import fillers

        def test_small(sweep):
            sweep(lambda trial: open("ran", "w"), lengths=[0, 1, 2, 3], seed=0,
                  filler=fillers.corpus("corpus"))
        """
    )
    result = pytester.runpytest()
    result.stdout.fnmatch_lines(["E *UsageError: the corpus is too small: it has 2 documents*"])
    assert not (pytester.path / "ran").exists()
