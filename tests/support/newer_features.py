"""The tests that use more of a library than the plugin needs. They skip on the oldest versions."""

from fnmatch import fnmatchcase
from functools import cache
from importlib.metadata import PackageNotFoundError, version

from packaging.requirements import Requirement

# A version that has the feature, the feature, and patterns for the tests' ids.
NEEDS = [
    ("anthropic>=2.25", "clients of httpx2", ["*::test_a_mock_transport_is_measured_*"]),
    (
        "anthropic>=2.25",
        "`cache_control` as an argument of a request",
        [
            "*test_recording_v2.py::test_it_replays_exactly_*",
            "*test_recording_v2.py::test_a_regression_fails_*",
            "*test_recording_v2.py::test_worse_scores_fail_*",
        ],
    ),
    ("anthropic>=2.25", "threads on the server", ["*::test_a_server_held_thread_*"]),
    (
        "anthropic>=2.25",
        "an API key for Bedrock",
        ["*test_call_shapes.py::test_bedrock_has_*", "*test_changed_streaming.py::test_bedrock*"],
    ),
    (
        "anthropic>=2.25",
        "today's way of accumulating a stream, which ours is compared with",
        [
            "*::test_a_messages_stream*incomplete*",
            "*::test_a_messages_stream*summary given twice*",
            "*::test_every_real_stream*",
        ],
    ),
    (
        "langchain-anthropic>=1",
        "streamed thinking",
        ["*::test_langchain_reads_an_unfolded_reply?messages?"],
    ),
    ("openai>=3", "a final event that has no output", ["*::test_a_responses_stream?False?"]),
    (
        "langchain-openai>=1",
        "the Responses API",
        [
            "*::test_langchain_reads_an_unfolded_reply?responses?",
            "*::test_chat_openai_is_given_*-responses?",
        ],
    ),
]


@cache
def is_too_old(requirement):
    wanted = Requirement(requirement)
    try:
        return not wanted.specifier.contains(version(wanted.name), prereleases=True)
    except PackageNotFoundError:
        return False


def reason_to_skip(test_id):
    for requirement, feature, patterns in NEEDS:
        if is_too_old(requirement) and any(fnmatchcase(test_id, each) for each in patterns):
            return f"needs {feature}, as in {requirement}"
    return None
