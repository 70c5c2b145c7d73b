"""What the transports that one request passes through share."""

from contextvars import ContextVar
from typing import Any

import msgspec

from wholestream._client.settings import Settings
from wholestream._model.request import Request


class Sending(msgspec.Struct):
    """A request on its way down through a transport of ours.

    Where one of ours stands inside another, the inner one repairs, with the options of the outer one.
    """

    request: Any
    asked: Request
    settings: Settings
    started: float  # by the monotonic clock
    is_wrap_alls: bool  # the options are `wrap_all`'s, so any client's own win
    is_taken: bool = False  # a transport has seen to it


SENDING: ContextVar[Sending] = ContextVar("wholestream_sending")
