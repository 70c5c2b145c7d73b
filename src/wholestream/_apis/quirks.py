"""What each SDK tolerates in a stream, and how it is told of a failure.

An API names the reader of its own SDK. Another SDK for the same API is that reader with a few differences.
"""

from collections.abc import Callable
from typing import Any, Literal

import msgspec
from msgspec.structs import replace

from wholestream._model.errors import as_event
from wholestream._model.frame import Frame
from wholestream._model.json import Json, obj, string
from wholestream._model.options import FixName
from wholestream._model.reply import StreamError
from wholestream._wires.amazon import CHUNKS, NAMED
from wholestream._wires.wire import Wire

_SKIPPED_NAMES = (b"", b"ping")


class Quirks(msgspec.Struct, frozen=True):
    """The SDK that will read what goes out."""

    raises_on: Callable[[Any, bytes], bool]  # whether an event, under some name, gives an error that names the cause
    error_event: Callable[[StreamError], Json] = as_event
    # With `event`, it also gets the server's own error event. With `raised`, the pump raises from the stream of bytes.
    errors: Literal["event", "unnamed event", "raised"] = "event"
    yields_errors: bool = False  # it only yields an error event, so an app gets the server's own and then an exception
    needs_names: bool = False  # it skips an event that has no name, or the name `ping`
    reads_only_json: bool = False  # it parses every line, and so fails on a name, a comment or `[DONE]`
    passes_typed_events: bool = False  # once the reply has opened, it lets any object with a `type` go by
    retry_field: str | None = None  # with this in a request, it asks again if nothing comes, not even an error
    fix: frozenset[FixName] = frozenset()  # the opt-in fixes that it always needs

    def skips(self, name: bytes) -> bool:
        return self.needs_names and name in _SKIPPED_NAMES

    def reads_name(self, name: bytes) -> bool:
        """Whether it reads an event of the API under this name, which is empty if there is none."""
        return name not in _SKIPPED_NAMES if self.needs_names else not (name and self.reads_only_json)

    def passes_error_field(self, name: bytes) -> bool:
        """Whether it lets an event with an `error` field go by. Without a name, that field is all it says."""
        return self.needs_names and name not in (b"", b"message", b"data", b"error")

    def survives(self, heartbeat: Frame, value: Any, *, has_opened: bool) -> bool:
        """Whether it can read a heartbeat as it came. `value` is the heartbeat's data, parsed."""
        if self.reads_only_json:
            return not heartbeat.raw.strip(b"\r\n")
        if heartbeat.flawed:
            return False
        if self.needs_names and (self.skips(heartbeat.name) or not heartbeat.data):
            return True
        if heartbeat.data is None:
            return not heartbeat.is_empty_event  # it would fail to parse the empty data
        return self.passes_typed_events and has_opened and isinstance(obj(value).get("type"), str)

    def fit(self, frame: Frame, event: Json, name_of: Callable[[Json], bytes]) -> Frame:
        """An event's frame, or if this reader would not find the event in it, a flawed one that has what it needs."""
        if self.reads_only_json and not frame.only_data:
            return Frame(frame.raw, data=frame.data, flawed=True)
        if self.skips(frame.name) and (name := name_of(event)):
            return replace(frame, name=name, flawed=True)
        return frame

    def reads_done(self, frame: Frame) -> bool:
        """Whether it can read `[DONE]` in this frame. One that goes by names would parse a named one as JSON."""
        return not (self.reads_only_json or (self.needs_names and frame.name))


def _has_error_message(value: Any, name: bytes) -> bool:
    message = obj(obj(value).get("error")).get("message")
    return bool(message) and isinstance(message, str)


def _is_named_error(value: Any, name: bytes) -> bool:
    return name == b"error"


def _is_googles_error(value: Any, name: bytes) -> bool:
    """The first key must be `error`, and its `code` an integer."""
    event = obj(value)
    return not name and next(iter(event), None) == "error" and type(obj(event["error"]).get("code")) is int


def _as_googles_error(error: StreamError) -> Json:
    """`code` must be an HTTP status, so our own code is the `reason`."""
    fields = as_event(error)["error"]
    return {"error": {**fields, "code": 502, "status": "UNAVAILABLE", "reason": fields["code"]}}


def _is_ollamas_error(value: Any, name: bytes) -> bool:
    return bool(string(obj(value).get("error")))


def _as_ollamas_error(error: StreamError) -> Json:
    """`error` must be a string, so our own fields stand beside it."""
    fields = as_event(error)["error"]
    return {"error": fields.pop("message"), **fields}


def _is_coheres_end(value: Any, name: bytes) -> bool:
    return obj(value).get("type") == "message-end"


def _as_coheres_end(error: StreamError) -> Json:
    return as_event(error) | {"type": "message-end", "delta": {"finish_reason": "ERROR", "error": str(error)}}


def _is_interactions_error(value: Any, name: bytes) -> bool:
    return obj(value).get("event_type") == "error"


def _as_interactions_error(error: StreamError) -> Json:
    return {"error": as_event(error)["error"], "event_type": "error"}


OPENAI = Quirks(_has_error_message)
OPENAI_RESPONSES = Quirks(_has_error_message, passes_typed_events=True)
ANTHROPIC = Quirks(_is_named_error, needs_names=True, passes_typed_events=True)
GOOGLE = Quirks(_is_googles_error, _as_googles_error, reads_only_json=True, retry_field="continuationToken")
GOOGLE_INTERACTIONS = Quirks(_is_interactions_error, _as_interactions_error, yields_errors=True)
COHERE_SDK = Quirks(_is_coheres_end, _as_coheres_end, yields_errors=True)
OLLAMA_SDK = Quirks(_is_ollamas_error, _as_ollamas_error, fix=frozenset({"line_separators"}))  # it splits as `str` does
BEDROCK = Quirks(_is_named_error, passes_typed_events=True)  # botocore, which every client of Bedrock decodes with

# By an SDK's package.
DIFFERENCES: dict[str, dict[str, Any]] = {
    "litellm": {"errors": "raised"},  # its routes read error events in many ways
    "together": {"errors": "unnamed event"},  # it skips an event with a name
    "mistralai": {"errors": "raised"},  # it has no form for an error in a stream
    "huggingface_hub": {"errors": "raised", "fix": frozenset({"line_separators"})},  # it splits lines as `str` does
}


def quirks_for(own: Quirks, wire: Wire, sdk: str) -> Quirks:
    """`own` is the API's. Without an `sdk`, the output may be a relay's, which must end with an event."""
    if wire in (NAMED, CHUNKS):
        return BEDROCK  # for Messages too, and LiteLLM raises on an exception frame
    if sdk and own.yields_errors:
        return replace(own, errors="raised")
    return replace(own, **DIFFERENCES[sdk]) if sdk in DIFFERENCES else own
