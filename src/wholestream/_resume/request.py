"""The app's request, as far as the decisions need it."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Literal
from urllib.parse import unquote, urlsplit

from wholestream._apis.api import Api
from wholestream._delivery.commands import Closed
from wholestream._model.report import host_of
from wholestream._model.request import Request
from wholestream._resume.memory import Client
from wholestream._resume.refusals import GiveUp
from wholestream._resume.stored import is_for_something_stored


@dataclass(repr=False)  # its URL may hold a key
class Resendable:
    """A request that is still there to send, and the client that sent it."""

    api: Api
    other_apis: tuple[Api, ...]  # the same path may answer in these, for another model
    url: str
    model: str | None
    body: Request
    is_fixed: bool  # its body cannot be changed, since it is signed or its path always streams
    signature: Literal["boto3", "other"] | None  # we can sign again only with boto3
    timeouts: Mapping[str, float | None]  # the client's own, by httpx's names for them
    client: Client
    account: int = 0  # a hash of its key
    is_redirected: bool = False  # so its host may be one that the app has never named
    # The app may set these two from another thread.
    is_abandoned: bool = False  # it has closed the response
    may_be_abandoned: bool = False  # it has taken hold of the socket, which pydantic-ai does just before that

    @property
    def is_closed(self) -> bool:
        """Whether the app has closed the response, or its whole client. Then nothing more may be sent."""
        return self.is_abandoned or self.client.is_closed

    def check_is_open(self) -> None:
        if self.is_closed:
            raise GiveUp(str(Closed()))

    @property
    def host(self) -> str:
        return host_of(self.url)

    @property
    def path(self) -> str:
        return unquote(urlsplit(self.url).path)

    @cached_property
    def could_act_twice(self) -> bool:
        if any(api.resume_rules.runs_tools(self.body) for api in {self.api, *self.other_apis}):
            return True
        return is_for_something_stored(self.path, self.model, self.body)

    @property
    def can_be_rejoined(self) -> bool:
        return self.api.resume_rules.can_rejoin and bool(self.body.get("background"))

    def expects(self, api_name: str | None) -> bool:
        return api_name == self.api.name or any(api.name == api_name for api in self.other_apis)
