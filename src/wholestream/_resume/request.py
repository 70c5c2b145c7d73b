"""The app's request, as far as the decisions need it."""

import msgspec

from wholestream._apis.api import Api
from wholestream._model.request import Request
from wholestream._resume.memory import Client

_STATEFUL = ("mcp_servers", "container", "conversation", "thread", "agent_id")  # the server keeps what these do


class Resendable(msgspec.Struct):
    """A request that is still there to send, and the client that sent it."""

    api: Api
    other_apis: tuple[Api, ...]  # the same path may answer in these, for another model
    url: str
    host: str
    body: Request
    is_fixed: bool  # its body cannot be changed, since it is signed or its path always streams
    client: Client
    # The app may set these two from another thread.
    is_abandoned: bool = False  # it has closed the response
    may_be_abandoned: bool = False  # it has taken hold of the socket, which pydantic-ai does just before that

    @property
    def is_closed(self) -> bool:
        """Whether the app has closed the response, or its whole client. Then nothing more may be sent."""
        return self.is_abandoned or self.client.is_closed

    @property
    def could_act_twice(self) -> bool:
        has_tools = any(api.resume_rules.runs_tools(self.body) for api in (self.api, *self.other_apis))
        return has_tools or any(map(self.body.get, _STATEFUL))

    @property
    def can_be_rejoined(self) -> bool:
        return self.api.resume_rules.can_rejoin and bool(self.body.get("background"))

    def expects(self, api_name: str | None) -> bool:
        return any(api.name == api_name for api in (self.api, *self.other_apis))
