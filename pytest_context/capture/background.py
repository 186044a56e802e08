"""Calls that the provider answers later (`background=True`), when the agent asks for the result."""

from pytest_context.capture.observed_call import ObservedCall
from pytest_context.protocols.responses import Reply, Response, read_reply


class BackgroundCalls:
    def __init__(self) -> None:
        # By the id of their response.
        self.running: dict[str, ObservedCall] = {}

    def add_if_running(self, call: ObservedCall, reply: Reply) -> bool:
        is_running = bool(call.http.body.get("background")) and reply.is_running
        if is_running:
            self.running[str(reply.body.get("id"))] = call
        return is_running

    def ended_by(self, poll: ObservedCall, response: Response) -> tuple[ObservedCall, Reply] | None:
        """The call whose final reply this other request has fetched, if it has."""
        for name, call in self.running.items():
            if name in poll.http.body["path"].split("/"):
                reply = read_reply(call.http.protocol, response)
                if reply.ends(name):
                    return self.running.pop(name), reply
        return None
