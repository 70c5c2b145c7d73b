"""Keep a streamed LLM reply whole on the client's side."""

import typing as _typing
from importlib import import_module as _import_module

from wholestream._client.overrides import options
from wholestream._client.relay import arepair, repair
from wholestream._client.wrap import report_of, wrap
from wholestream._client.wrap_all import wrap_all
from wholestream._deltas.iterators import AsyncDeltas, Deltas, adeltas, deltas
from wholestream._model.deltas import (
    Delta,
    Finish,
    RawEvent,
    ReasoningDelta,
    RefusalDelta,
    Restart,
    TextDelta,
    ToolCallDelta,
    Usage,
)
from wholestream._model.errors import (
    BrokenCallError,
    EventTooLargeError,
    MalformedError,
    RejectedError,
    ServerError,
    StalledError,
    StreamError,
    TruncatedError,
)
from wholestream._model.options import Options
from wholestream._model.reply import Reply
from wholestream._model.report import Repair, Report
from wholestream._model.tool_call import ToolCall

__all__ = [
    "AsyncDeltas",
    "BrokenCallError",
    "Delta",
    "Deltas",
    "EventTooLargeError",
    "Finish",
    "MalformedError",
    "Options",
    "RawEvent",
    "ReasoningDelta",
    "RefusalDelta",
    "RejectedError",
    "Repair",
    "Reply",
    "Report",
    "Restart",
    "ServerError",
    "StalledError",
    "StreamError",
    "TextDelta",
    "ToolCall",
    "ToolCallDelta",
    "TruncatedError",
    "Usage",
    "adeltas",
    "arepair",
    "deltas",
    "options",
    "repair",
    "report_of",
    "wrap",
    "wrap_all",
]

for _error in (StreamError, *StreamError.__subclasses__()):
    _error.__module__ = __name__  # as tracebacks show it

if not _typing.TYPE_CHECKING:

    def __getattr__(name: str) -> object:
        if name in ("httpx", "httpx2", "testing"):  # on first use, since neither HTTP library is required
            return _import_module(f"{__name__}.{name}")
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
