"""Say what each value in a frame is. Nothing here has a side effect."""

from typing import Any, Literal

import msgspec

from wholestream._apis.api import Api
from wholestream._apis.failures import has_other_purpose, is_failure
from wholestream._engine.heartbeats import is_heartbeat
from wholestream._model.frame import Frame
from wholestream._model.json import Json, obj, objects
from wholestream._model.payload import DONE, Payload

Kind = Literal[
    "event",  # one of the API
    "side event",  # some other JSON object, such as a vendor's own
    "doubtful",  # a side event that may or may not mean a failure, such as a tool's with `"status": "error"`
    "whole reply",  # from a server that has ignored `stream`
    "heartbeat",
    "done",
    "error",
    "unreadable",
]

_PING = {"type": "ping"}  # Anthropic sends one in every stream


class Received(msgspec.Struct, gc=False):
    """One value that the server has sent, what it means for the stream, and where it came from."""

    kind: Kind
    value: Any
    frame: Frame
    payload: Payload
    is_sound: bool = False  # its frame can go out as it came, unless a rule changes it
    lacked_type: bool = False  # the value's `type` is taken from the frame's name
    is_ours: bool = False  # the server did not send it as an event


def classify(value: Any, frame: Frame, payload: Payload, api: Api) -> Received:
    name = frame.name
    if type(value) is not dict:
        return Received(_kind_of_other(value, name, api), value, frame, payload)

    # The SDKs go by `type`, which may be only in the frame's name (tests/apis/test_field_types.py).
    if name and type(value.get("type")) is not str and name != b"error":
        typed = value | {"type": name.decode("latin-1")}
        if api.event_name(typed) and not api.event_name(value):
            kind = classify(typed, frame, payload, api).kind
            return Received(kind, typed, frame, payload, lacked_type=True)

    if not api.is_event(value):
        return Received(_kind_of_other(value, name, api), value, frame, payload)
    if value.get("error") or (name == b"error" and api.quirks.raises_on(value, name)):
        return Received("error", value, frame, payload)
    if frame.bare and api.is_reply(value):
        return Received("whole reply", value, frame, payload)
    is_sound = frame.is_usual and payload.is_sound and api.quirks.reads_name(name)
    return Received("event", value, frame, payload, is_sound)


def classify_flawed(frame: Frame, payload: Payload, api: Api) -> list[Received]:
    """Classify data that is not one sound value. Values that were glued together each get a frame of their own."""
    values = payload.values
    if payload.unreadable or not values:
        values = [*values, payload.unreadable]
    needs_new_frame = payload.flawed and bool(payload.values)
    if len(values) == 1 and not needs_new_frame:
        return [classify(values[0], frame, payload, api)]

    # These frames have no bytes, so that no value can be forwarded together with its neighbours.
    frames = [msgspec.structs.replace(frame, raw=b"", flawed=True)]
    for value in values[1:]:
        frames.append(Frame(b"", api.event_name(obj(value)), flawed=True, cut=frame.cut))
    return [classify(value, own, payload, api) for value, own in zip(values, frames, strict=True)]


def _kind_of_other(value: Any, name: bytes, api: Api) -> Kind:
    """The kind of a value that does not have the shape of the API's events."""
    if value == DONE:
        return "done"
    if value == _PING and name != b"error":
        return "heartbeat"
    if api.is_error(obj(value)):
        return "error"
    if is_failure(value, name):
        return "doubtful" if _may_go_on(obj(value), name, api) else "error"
    if is_heartbeat(value, name):
        return "heartbeat"
    if type(value) is not dict:
        return "heartbeat" if _is_skipped_text(value, name, api) else "unreadable"
    return "whole reply" if api.is_reply(value) else "side event"


def _may_go_on(event: Json, name: bytes, api: Api) -> bool:
    """Whether an event that has the marks of a failure is about something else, and the SDK lets it by."""
    if not event or not has_other_purpose(event, name):
        return False
    return not event.get("error") or api.quirks.passes_error_field(name)


def _is_skipped_text(value: Any, name: bytes, api: Api) -> bool:
    """Whether the SDK skips this, as Anthropic's does a gateway's `data: connected`, and it is no part of the reply."""
    if not api.quirks.skips(name):
        return False
    if name:
        return True
    # Broken JSON without a name could be an event that has lost both its name and its end.
    if type(value) is str:
        return "{" not in value
    return not objects(value)
