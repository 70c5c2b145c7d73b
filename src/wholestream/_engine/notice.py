"""Tell the SDK that its stream has failed. Servers spell an error in many ways, and each SDK raises on only one."""

from wholestream._apis.quirks import Quirks
from wholestream._engine.classify import Received
from wholestream._engine.failure import Cause, Stop
from wholestream._engine.output import Output
from wholestream._engine.rewrite import event_of
from wholestream._model.errors import TruncatedError
from wholestream._model.events import Event
from wholestream._model.json import write
from wholestream._model.repairs import Fault
from wholestream._model.request import Request


def pass_servers_error(received: Received, quirks: Quirks, output: Output) -> bool:
    """Add the server's own error event to the output, if the SDK would show its cause. Returns whether it was added."""
    if not quirks.raises_on(received.value, received.frame.name):
        output.note(("framing", None))
        return False
    if quirks.errors != "event" and not quirks.yields_errors:
        return False
    faults: list[Fault] = []
    event = event_of("error", received, received.frame, faults, changed=False)
    output.note(*faults)
    output.add(event)
    return True


def must_raise(stop: Stop, quirks: Quirks, request: Request, events: int) -> bool:
    """Whether the error must be raised from the stream of bytes, after so many events, since no event will do."""
    if quirks.errors == "raised":
        return True
    # google-genai gives up on a continuation whose first event is an error, but asks again for one that raises.
    is_empty = isinstance(stop.error, TruncatedError) and events == 0
    return is_empty and quirks.retry_field in request


def own_notice(stop: Stop, quirks: Quirks, *, is_raised: bool) -> Event:
    """Our error event. It has no bytes where the SDK learns of the failure in another way."""
    is_told = stop.cause is Cause.DECLARED and quirks.yields_errors
    if is_raised or is_told:
        return Event("error", b"")
    is_named = quirks.errors == "event" and not quirks.reads_only_json
    data = write(quirks.error_event(stop.error)).encode()
    return Event("error", None, b"error" if is_named else b"", data)
