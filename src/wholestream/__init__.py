"""Keep a streamed LLM reply whole on the client's side."""

# Each name is imported when it is first used, so that `wholestream run` and `wrap_all` start quickly.
TYPE_CHECKING = False  # even `typing` takes a while to import
if TYPE_CHECKING:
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
        TextDelta,
        ToolCallDelta,
        Usage,
    )
    from wholestream._model.errors import (
        EventTooLargeError,
        MalformedError,
        RejectedError,
        ServerError,
        StalledError,
        TruncatedError,
    )
    from wholestream._model.options import Options
    from wholestream._model.options_file import load_options
    from wholestream._model.repairs import Repair
    from wholestream._model.reply import BrokenCallError, Reply, StreamError, ToolCall
    from wholestream._model.report import AttemptReport, Report
    from wholestream._model.restart import Restart
    from wholestream._model.subscribers import subscribe

__all__ = [
    "AsyncDeltas",
    "AttemptReport",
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
    "load_options",
    "options",
    "repair",
    "report_of",
    "subscribe",
    "wrap",
    "wrap_all",
]

_HOMES = {
    "_client.overrides": "options",
    "_client.relay": "arepair repair",
    "_client.wrap": "report_of wrap",
    "_client.wrap_all": "wrap_all",
    "_deltas.iterators": "AsyncDeltas Deltas adeltas deltas",
    "_model.deltas": "Delta Finish RawEvent ReasoningDelta RefusalDelta TextDelta ToolCallDelta Usage",
    "_model.errors": "EventTooLargeError MalformedError RejectedError ServerError StalledError TruncatedError",
    "_model.options": "Options",
    "_model.options_file": "load_options",
    "_model.repairs": "Repair",
    "_model.reply": "BrokenCallError Reply StreamError ToolCall",
    "_model.report": "AttemptReport Report",
    "_model.restart": "Restart",
    "_model.subscribers": "subscribe",
}
_MODULES = ("httpx", "httpx2", "testing")

if not TYPE_CHECKING:

    def __getattr__(name: str) -> object:
        from importlib import import_module

        if name in _MODULES:
            return import_module(f"{__name__}.{name}")
        for home, names in _HOMES.items():
            if name in names.split():
                return globals().setdefault(name, getattr(import_module(f"{__name__}.{home}"), name))
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")

    def __dir__() -> list[str]:
        return sorted({*__all__, *(name for name in globals() if name.startswith("_"))})
