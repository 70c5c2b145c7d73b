"""How a generic API's reply is resumed: by retry and replay."""

from collections.abc import Mapping
from typing import Any

from wholestream._apis.edit import Slot
from wholestream._apis.generic.contents import ApiFormat
from wholestream._apis.resume_rules import Part, PartKind, ResumeRules, whole_part
from wholestream._model.json import Json, obj
from wholestream._model.request import Request


class GenericResumeRules(ResumeRules):
    """The start and the stop of each block are parts too, so a later attempt must have the same blocks."""

    joins_runs = False

    def __init__(self, api_format: ApiFormat) -> None:
        self._format = api_format

    def parts(self, event: Json) -> list[Part]:
        contents = self._format.read(event)
        parts = []
        if contents.started_block is not None:
            parts.append(_whole("opening", "start", contents.started_block))
        for call in contents.calls:
            kind: PartKind = "call" if call.is_for_app else "other"
            parts.append(_whole(kind, "call", call.fields))
        for slot in contents.texts:
            parts.append(_text_part(slot))
        if contents.other:
            parts.append(_whole("other", "other", contents.other))
        if contents.stopped_block is not None:
            parts.append(_whole("other", "stop", contents.stopped_block))
        if contents.reason:
            parts.append(_whole("finish", "reason", contents.reason))
        return parts

    def runs_tools(self, request: Request) -> bool:
        return self._format.runs_tools(request)

    def shows_tool(self, event: Json) -> bool:
        return any(not call.is_for_app for call in self._format.read(event).calls)

    def signs_of_life(self, first: Json, opening: Json | None) -> list[Json]:
        return [self._format.empty_event(first)] if self._format.empty_event else []

    def settings(self, request: Request) -> Mapping[str, Any]:
        key = self._format.settings_key
        return obj(request.get(key)) if key else request


def _text_part(slot: Slot) -> Part:
    text = slot.holder[slot.key]
    if slot.kind == "arguments":
        return _whole("other", slot.name, text)
    kind: PartKind = "answer" if slot.kind == "text" else "text"
    return Part(kind, 0, slot.name, text, slot.holder, slot.key)


def _whole(kind: PartKind, what: str, value: object) -> Part:
    """A part that is matched whole.

    Such a part has an event to itself, which is left out if it only repeats. Nothing is ever cut out of that event, so
    the part needs no holder.
    """
    return whole_part(kind, 0, {}, what, value)
