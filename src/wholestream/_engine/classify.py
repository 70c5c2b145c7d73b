"""Say what each value in a frame is. Nothing here has a side effect."""

from typing import Any, Literal

import msgspec

from wholestream._apis.api import Api
from wholestream._apis.failures import has_other_purpose, is_failure
from wholestream._engine.heartbeats import is_heartbeat
from wholestream._model.frame import Frame
from wholestream._model.json import Json, obj, objects
from wholestream._model.payload import DONE, Payload

# What a value means for the stream. A side event is some other JSON object than the API's, such as a vendor's own.
# A doubtful one may or may not mean a failure, such as a tool's with `"status": "error"`.
Kind = Literal["event", "side event", "doubtful", "whole reply", "heartbeat", "done", "error", "unreadable"]

_PING = {"type": "ping"}  # Anthropic sends one in every stream


class Item(msgspec.Struct, gc=False):
    """One value, and where it came from."""

    kind: Kind
    value: Any
    frame: Frame
    payload: Payload
    is_sound: bool = False  # its frame can go out as it came, unless the repairer changes it
    lacked_type: bool = False  # the value's `type` is taken from the frame's name
    is_ours: bool = False  # the server did not send it as an event


def classify_flawed(frame: Frame, payload: Payload, api: Api) -> list[Item]:
    """For data that is not one sound value. Values that were glued together each get a frame of their own."""
    values = payload.values
    if payload.unreadable or not values:
        values = [*values, payload.unreadable]
    if len(values) == 1 and not (payload.flawed and payload.values):
        return [classify(values[0], frame, payload, api)]
    # These frames have no bytes, so that no value can be forwarded together with its neighbours.
    frames = [msgspec.structs.replace(frame, raw=b"", flawed=True)]
    frames += (Frame(b"", api.event_name(obj(value)), flawed=True, cut=frame.cut) for value in values[1:])
    return [classify(value, own, payload, api) for value, own in zip(values, frames, strict=True)]


def classify(value: Any, frame: Frame, payload: Payload, api: Api) -> Item:
    name = frame.name
    if type(value) is not dict:
        return Item(_kind_of_other(value, name, api), value, frame, payload)
    if name and type(value.get("type")) is not str and name != b"error":  # gateways leave it out, and the SDKs go by it
        typed = value | {"type": name.decode("latin-1")}
        if api.event_name(typed) and not api.event_name(value):
            return Item(classify(typed, frame, payload, api).kind, typed, frame, payload, lacked_type=True)
    if not api.is_event(value):
        return Item(_kind_of_other(value, name, api), value, frame, payload)
    if value.get("error") or (name == b"error" and api.quirks.raises_on(value, name)):
        return Item("error", value, frame, payload)
    if frame.bare and api.is_reply(value):
        return Item("whole reply", value, frame, payload)
    return Item("event", value, frame, payload, frame.is_usual and payload.is_sound and api.quirks.reads_name(name))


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
    """Whether the SDK skips this, as Anthropic's does a gateway's `data: connected`, and it is no part of the reply.

    Without a name, broken JSON could be an event that has lost both.
    """
    could_be_event = not name and ("{" in value if type(value) is str else bool(objects(value)))
    return api.quirks.skips(name) and not could_be_event
