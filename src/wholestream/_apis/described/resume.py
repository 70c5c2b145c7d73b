"""How a described API's reply is resumed: by retry and replay."""

from collections.abc import Mapping
from typing import Any

from wholestream._apis.described.contents import Description
from wholestream._apis.resume_rules import Part, PartKind, ResumeRules, whole_part
from wholestream._model.json import Json, obj
from wholestream._model.request import Request


class DescribedResumeRules(ResumeRules):
    """The start and the stop of each block are parts too, so a later attempt must have the same blocks."""

    def __init__(self, description: Description) -> None:
        self._description = description

    def parts(self, event: Json) -> list[Part]:
        contents = self._description.of(event)
        parts = [_whole("opening", "start", contents.starts)] if contents.starts is not None else []
        parts += [_whole("call" if call.is_apps else "other", "call", call.fields) for call in contents.calls]
        for holder, key, kind, _, name, _ in contents.texts:
            if kind == "arguments":
                parts.append(_whole("other", name, holder[key]))
            else:
                parts.append(Part("answer" if kind == "text" else "text", 0, name, holder[key], holder, key))
        if contents.other:
            parts.append(_whole("other", "other", contents.other))
        if contents.stops is not None:
            parts.append(_whole("other", "stop", contents.stops))
        if contents.reason:
            parts.append(_whole("finish", "reason", contents.reason))
        return parts

    def runs_tools(self, request: Request) -> bool:
        return self._description.runs_tools(request)

    def shows_tool(self, event: Json) -> bool:
        return not all(call.is_apps for call in self._description.of(event).calls)

    def settings(self, request: Request) -> Mapping[str, Any]:
        key = self._description.settings_key
        return obj(request.get(key)) if key else request


def _whole(kind: PartKind, what: str, value: object) -> Part:
    """It has an event to itself, which is left out if it only repeats. So nothing is ever cut out of its holder."""
    return whole_part(kind, 0, {}, what, value)
