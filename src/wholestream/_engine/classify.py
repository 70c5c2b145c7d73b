"""Say what each value in a frame is. Nothing here has a side effect."""

from typing import Any, Literal

import msgspec

from wholestream._apis.api import Api
from wholestream._apis.failures import has_other_purpose, is_failure
from wholestream._engine.heartbeats import is_heartbeat
from wholestream._model.json import Json, obj
from wholestream._sse.frame import Frame
from wholestream._sse.payload import DONE, Payload

# What a value means for the stream. A side event is some other JSON object than the API's, such as a vendor's own.
# A doubtful one may or may not mean a failure, such as a tool's with `"status": "error"`.
Kind = Literal["event", "side event", "doubtful", "whole reply", "heartbeat", "done", "error", "unreadable"]


class Item(msgspec.Struct):
    """One value, and where it came from."""

    kind: Kind
    value: Any
    frame: Frame
    payload: Payload
    lacked_type: bool = False  # the value's `type` is taken from the frame's name
    is_sound: bool = False  # its frame can go out as it came, unless the repairer changes it


def sound_event(frame: Frame, payload: Payload, api: Api) -> Item | None:
    """The item, if the frame is the usual one: an event of the API, in a form that its SDK reads."""
    if not (payload.is_sound and frame.is_usual and type(event := payload.values[0]) is dict):
        return None
    sdk, name = api.sdk, frame.name
    is_named_right = name not in (b"", b"ping") if sdk.needs_names else not (name and sdk.reads_only_json)
    if is_named_right and name != b"error" and api.is_event(event) and not event.get("error"):
        return Item("event", event, frame, payload, is_sound=True)
    return None


def classify(frame: Frame, payload: Payload, api: Api) -> list[Item]:
    """A frame usually holds one value. Values that were glued together each get a frame of their own."""
    values = payload.values
    if payload.unreadable or not values:
        values = [*values, payload.unreadable]
    if len(values) == 1 and not (payload.flawed and payload.values):
        return [_item(values[0], frame, payload, api)]
    # These frames have no bytes, so that no value can be forwarded together with its neighbours.
    frames = [msgspec.structs.replace(frame, raw=b"", flawed=True)]
    frames += (Frame(b"", api.event_name(obj(value)), flawed=True, cut=frame.cut) for value in values[1:])
    return [_item(value, own, payload, api) for value, own in zip(values, frames, strict=True)]


def _item(value: Any, frame: Frame, payload: Payload, api: Api) -> Item:
    name = frame.name
    if name and name != b"error" and type(value) is dict and "type" not in value:
        typed = value | {"type": name.decode("latin-1")}
        if api.event_name(typed):
            return Item(_kind_of(typed, frame, api), typed, frame, payload, lacked_type=True)
    return Item(_kind_of(value, frame, api), value, frame, payload)


def _kind_of(value: Any, frame: Frame, api: Api) -> Kind:
    if type(value) is dict and api.is_event(value):
        if value.get("error") or (frame.name == b"error" and api.sdk.raises_on(value, frame.name)):
            return "error"
        return "whole reply" if frame.bare and api.is_reply(value) else "event"
    if value == DONE:
        return "done"
    if value == {"type": "ping"} and frame.name != b"error":  # Anthropic sends one in every stream
        return "heartbeat"
    if is_failure(value, frame.name):
        return "doubtful" if _may_go_on(obj(value), frame.name, api) else "error"
    if is_heartbeat(value, frame.name):
        return "heartbeat"
    if type(value) is not dict:
        return "unreadable"
    return "whole reply" if api.is_reply(value) else "side event"


def _may_go_on(event: Json, name: bytes, api: Api) -> bool:
    """Whether an event that has the marks of a failure is about something else, and the SDK lets it by."""
    if not event or not has_other_purpose(event, name):
        return False
    return not event.get("error") or api.sdk.passes_on(event, name)
