"""What each SDK tolerates in a stream, and how it is told of a failure.

An API names the quirks of its maker's SDK. Another SDK for the same API has those quirks too, but for its entry in
`DIFFERENCES`.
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
    """The habits of the SDK that will read what goes out. Most are about the names of server-sent events."""

    # Whether the SDK turns an event, under some name, into an error that names the cause.
    raises_on: Callable[[Any, bytes], bool]
    # Builds the event that tells the SDK of an error of ours.
    error_event: Callable[[StreamError], Json] = as_event
    # How the SDK is told of a failure. With `event`, it also gets the server's own error event. With `raised`, the
    # stream of bytes raises.
    errors: Literal["event", "unnamed event", "raised"] = "event"
    # The SDK yields an error event and does not raise. So an app gets the server's own event, and then an exception.
    yields_errors: bool = False
    # The SDK skips an event that has no name, or the name `ping`.
    needs_names: bool = False
    # The SDK parses every line, and so fails on a name, a comment or `[DONE]`.
    reads_only_json: bool = False
    # Once the reply has opened, the SDK lets any object with a `type` go by.
    passes_typed_events: bool = False
    # With this field in a request, the SDK asks again if nothing comes, not even an error.
    retry_field: str | None = None
    # The opt-in fixes that the SDK always needs.
    fix: frozenset[FixName] = frozenset()

    def skips(self, name: bytes) -> bool:
        """Whether the SDK ignores every event of this name."""
        return self.needs_names and name in _SKIPPED_NAMES

    def reads_name(self, name: bytes) -> bool:
        """Whether the SDK reads an event of the API under this name, which is empty if there is none."""
        if self.needs_names:
            return name not in _SKIPPED_NAMES
        if self.reads_only_json:
            return not name
        return True

    def passes_error_field(self, name: bytes) -> bool:
        """Whether the SDK lets an event with an `error` field go by. An event without a name says only that field."""
        return self.needs_names and name not in (b"", b"message", b"data", b"error")

    def survives(self, heartbeat: Frame, value: Any, *, has_opened: bool) -> bool:
        """Whether the SDK can read a heartbeat as it came. `value` is the heartbeat's data, parsed."""
        if self.reads_only_json:
            return not heartbeat.raw.strip(b"\r\n")
        if heartbeat.flawed:
            return False
        if self.needs_names and (self.skips(heartbeat.name) or not heartbeat.data):
            return True
        if heartbeat.data is None:
            return not heartbeat.is_empty_event  # the SDK would fail to parse the empty data
        return self.passes_typed_events and has_opened and isinstance(obj(value).get("type"), str)

    def fit(self, frame: Frame, event: Json, name_of: Callable[[Json], bytes]) -> Frame:
        """An event's frame, or if the SDK would not find the event in it, a flawed one that has what the SDK needs."""
        if self.reads_only_json and not frame.only_data:
            return Frame(frame.raw, data=frame.data, flawed=True)
        if self.skips(frame.name):
            name = name_of(event)
            if name:
                return replace(frame, name=name, flawed=True)
        return frame

    def reads_done(self, frame: Frame) -> bool:
        """Whether the SDK can read `[DONE]` in this frame."""
        if self.reads_only_json:
            return False
        if self.needs_names:
            return not frame.name  # under a name, it would be parsed as JSON
        return True


def _has_error_message(value: Any, name: bytes) -> bool:
    message = obj(obj(value).get("error")).get("message")
    return bool(message) and isinstance(message, str)


def _is_named_error(value: Any, name: bytes) -> bool:
    return name == b"error"


def _is_googles_error(value: Any, name: bytes) -> bool:
    """Google's SDK sees an error only if the first key is `error`, and its `code` is an integer."""
    event = obj(value)
    first_key = next(iter(event), None)
    if name or first_key != "error":
        return False
    return type(obj(event["error"]).get("code")) is int


def _as_googles_error(error: StreamError) -> Json:
    """Google's SDK takes `code` for an HTTP status, so our own code is the `reason`."""
    fields = as_event(error)["error"]
    return {"error": {**fields, "code": 502, "status": "UNAVAILABLE", "reason": fields["code"]}}


def _is_ollamas_error(value: Any, name: bytes) -> bool:
    return bool(string(obj(value).get("error")))


def _as_ollamas_error(error: StreamError) -> Json:
    """Ollama's SDK takes `error` for a string, so our own fields stand beside it."""
    fields = as_event(error)["error"]
    message = fields.pop("message")
    return {"error": message, **fields}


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
# Ollama's SDK splits lines as `str.splitlines` does.
OLLAMA_SDK = Quirks(_is_ollamas_error, _as_ollamas_error, fix=frozenset({"line_separators"}))
BEDROCK = Quirks(_is_named_error, passes_typed_events=True)  # botocore, which every client of Bedrock decodes with

# Where an SDK differs from that of the API's maker, by the SDK's package.
DIFFERENCES: dict[str, dict[str, Any]] = {
    "litellm": {"errors": "raised"},  # its routes read error events in many ways
    "together": {"errors": "unnamed event"},  # it skips an event with a name
    "mistralai": {"errors": "raised"},  # it has no form for an error in a stream
    "huggingface_hub": {"errors": "raised", "fix": frozenset({"line_separators"})},  # it splits lines as `str` does
}


def quirks_for(own: Quirks, wire: Wire, sdk: str) -> Quirks:
    """The quirks of the SDK in the package `sdk`. `own` are those of the API's own SDK.

    Without an `sdk`, the output may be a relay's, which must end with an event.
    """
    if wire in (NAMED, CHUNKS):
        return BEDROCK  # for Messages too, and LiteLLM raises on an exception frame
    if sdk and own.yields_errors:
        return replace(own, errors="raised")
    if sdk in DIFFERENCES:
        return replace(own, **DIFFERENCES[sdk])
    return own
