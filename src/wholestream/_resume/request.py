"""The app's request, as far as the decisions need it."""

from typing import NamedTuple

from wholestream._apis.api import Api
from wholestream._model.request import Request
from wholestream._resume.memory import Client

_STATEFUL = ("mcp_servers", "container", "conversation", "thread")  # the server keeps what such a request does


class Resendable(NamedTuple):
    """A request that is still there to send, and the client that sent it."""

    api: Api
    url: str
    host: str
    body: Request
    is_signed: bool  # so its body cannot be changed
    client: Client

    @property
    def could_act_twice(self) -> bool:
        return self.api.resuming.runs_tools(self.body) or any(map(self.body.get, _STATEFUL))

    @property
    def can_be_rejoined(self) -> bool:
        return self.api.resuming.can_rejoin and bool(self.body.get("background"))
