"""Repair the reply to a request that did not ask for a stream.

Nothing raises here: the SDK would take it for a failed request, and the user would pay for another.
"""

from codecs import BOM_UTF8
from contextlib import suppress
from typing import NamedTuple

import msgspec

from wholestream._apis.api import Api
from wholestream._apis.edit import Edit
from wholestream._engine.detect import Brief, Guess
from wholestream._engine.engine import Engine
from wholestream._engine.rewrite import write_mended
from wholestream._model import payload
from wholestream._model.errors import MalformedError
from wholestream._model.events import Event
from wholestream._model.json import write
from wholestream._model.options import DEFAULTS
from wholestream._model.repairs import Fault, Repair, repair_of
from wholestream._wires.sse import SSE


class RepairedReply(NamedTuple):
    """A whole reply, and what was wrong with it."""

    body: bytes
    repairs: list[Repair]


def repair_whole_reply(body: bytes, brief: Brief, api: Api) -> RepairedReply:
    """A body that cannot be read is returned as it is, for the SDK to judge."""
    if not brief.options["fix"] and _is_sound(body):
        return RepairedReply(body, [])
    read = SSE.read(body.removeprefix(BOM_UTF8))
    reply, *after = read.values or [None]
    if not isinstance(reply, dict) or read.unreadable or after not in ([], [payload.DONE]):
        return RepairedReply(body, [])

    faults: list[Fault] = []
    if read.flawed:
        faults.append(("body_mode" if after else "framing", None))
    edit = Edit(reply, suspect=True)
    with suppress(RecursionError, MalformedError):
        try:
            api.rules(brief.options, brief.request).repair_reply(edit)
        finally:
            faults += edit.faults
        text, was_mended = write_mended(reply, faults)
        if read.flawed or read.invalid or edit.changed or was_mended:
            body = text.encode()
        if "leaked_calls" in brief.options["fix"]:
            body = _with_leaked_calls(text.encode(), brief, api, faults) or body
    return RepairedReply(body, [repair_of(fault, event=1) for fault in dict.fromkeys(faults)])


def _with_leaked_calls(reply: bytes, brief: Brief, api: Api, faults: list[Fault]) -> bytes | None:
    """The reply is read as a stream, and joined again if its markup has become calls. This adds to `faults`."""
    options = DEFAULTS.copy()
    options["fix"] = {"leaked_calls"}
    options["max_event_bytes"] = brief.options["max_event_bytes"]
    options["require_whole_calls"] = False
    engine = Engine(Brief(options, brief.request, Guess(api, firm=True, wire=SSE)))
    first, failure = engine.feed(reply)
    last, late_failure = engine.finish()
    if failure or late_failure:
        return None

    events = [event for event in first + last if type(event) is Event]
    kinds = [repair.kind for event in events for repair in event.repairs if repair.kind.startswith("leaked_call")]
    faults += [(kind, None) for kind in kinds]
    if "leaked_calls" not in kinds:
        return None
    return write(api.reply_of(event.value for event in events if event.kind == "event")).encode()


def _is_sound(body: bytes) -> bool:
    """Whether a body is well-formed JSON without U+FFFD. It builds no objects, since a reply can be large."""
    if payload.is_utf8(body) and not payload.may_hold_replacement(body):
        with suppress(msgspec.DecodeError, RecursionError):
            msgspec.json.decode(body, type=msgspec.Raw)
            return True
    return False
