"""Say what each value in a frame is. Nothing here has a side effect."""

from enum import Enum, auto
from typing import Any

import msgspec

from wholestream._apis.api import Api
from wholestream._apis.failures import has_other_purpose, is_failure
from wholestream._engine.heartbeats import is_heartbeat
from wholestream._model.json import Json, obj
from wholestream._sse.frame import Frame
from wholestream._sse.payload import DONE, Payload


class Kind(Enum):
    """What a value means for the stream."""

    EVENT = auto()  # an event of the API
    SIDE_EVENT = auto()  # some other JSON object, such as a vendor's own event
    DOUBTFUL = auto()  # a side event that may or may not mean a failure, such as a tool's with `"status": "error"`
    WHOLE_REPLY = auto()  # an unstreamed reply, where events were asked for
    HEARTBEAT = auto()
    DONE = auto()
    ERROR = auto()
    UNREADABLE = auto()


class Item(msgspec.Struct):
    """One value, and where it came from."""

    kind: Kind
    value: Any
    frame: Frame
    payload: Payload
    lacked_type: bool = False  # the value's `type` is taken from the frame's name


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
            return Kind.ERROR
        return Kind.WHOLE_REPLY if frame.bare and api.is_reply(value) else Kind.EVENT
    if value == DONE:
        return Kind.DONE
    if is_failure(value, frame.name):
        return Kind.DOUBTFUL if _may_go_on(obj(value), frame.name, api) else Kind.ERROR
    if is_heartbeat(value, frame.name):
        return Kind.HEARTBEAT
    if type(value) is not dict:
        return Kind.UNREADABLE
    return Kind.WHOLE_REPLY if api.is_reply(value) else Kind.SIDE_EVENT


def _may_go_on(event: Json, name: bytes, api: Api) -> bool:
    """Whether an event that has the marks of a failure is about something else, and the SDK lets it by."""
    if not event or not has_other_purpose(event, name):
        return False
    return not event.get("error") or api.sdk.passes_on(event, name)
