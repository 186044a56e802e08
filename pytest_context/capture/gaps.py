"""Why a scope's trace does not show the run as it really is."""

from dataclasses import dataclass, field

from pytest_context.capture.observed_call import ObservedCall
from pytest_context.checks import Check
from pytest_context.protocols.background_calls import BackgroundCalls
from pytest_context.wording import counted, plain

_CHECK = "whole run"

_UNMEASURED_ADVICE = (
    "Calls are measured on Anthropic's Messages API, OpenAI's Chat Completions and Responses,\n"
    "Gemini's generateContent and Bedrock's Converse, through httpx or botocore, and in any\n"
    "LangChain chat model. If this call is not the agent's, make it inside\n"
    "`with pytest_context.excluded():`."
)
_BROKEN_ADVICE = (
    "Nothing is judged, because the error would be measured instead of the real result.\n"
    "Tools really run during a replay. Give this one what it needs, such as a file or a key, or\n"
    "record its HTTP calls with pytest-recording. If the error is intended, record the test again."
)
_DROPPED_TOOLS_ADVICE = "Make its bind_tools method keep them: `return self.bind(tools=tools)`."


@dataclass
class Gaps:
    # Each model request that went out unread, as in "POST /api/chat".
    unmeasured: list[str] = field(default_factory=list)
    background: BackgroundCalls[ObservedCall] = field(default_factory=BackgroundCalls)
    # A sentence for each tool result that was a success when it was recorded.
    broken_results: list[str] = field(default_factory=list)
    # The names of LangChain fakes that called tools which we never saw.
    fakes_without_tools: list[str] = field(default_factory=list)
    # Scripted or projected calls that name a context cache or a conversation which we never saw.
    unsized: int = 0

    def failure(self, *, excuse_unmeasured: bool) -> Check | None:
        if self.broken_results:
            return _failed(f"the replay is broken: {self.broken_results[0]}", _BROKEN_ADVICE)
        if self.unmeasured and not excuse_unmeasured:
            calls, first = counted(len(self.unmeasured), "model call"), plain(self.unmeasured[0])
            return _incomplete(f"{calls} could not be measured: {first}", _UNMEASURED_ADVICE)
        if self.background.running:
            calls = counted(len(self.background.running), "call")
            advice = "Retrieve each response with the SDK until it has completed, before any check."
            return _incomplete(f"the end of {calls} with background=True was not seen", advice)
        if self.unsized:
            calls = f"{counted(self.unsized, 'call')} {'reads' if self.unsized == 1 else 'read'}"
            cause = f"{calls} content that the provider holds, such as a context cache"
            return _incomplete(cause, "Only the provider knows its size, so record the test.")
        if self.fakes_without_tools:
            fake = plain(self.fakes_without_tools[0])
            cause = f"`{fake}` drops the tools that are bound to it, so they were not measured"
            return _incomplete(cause, _DROPPED_TOOLS_ADVICE)
        return None


def _incomplete(cause: str, advice: str) -> Check:
    return _failed(f"the trace is incomplete: {cause}", advice)


def _failed(headline: str, advice: str) -> Check:
    return Check(_CHECK, "failed", headline, advice)
