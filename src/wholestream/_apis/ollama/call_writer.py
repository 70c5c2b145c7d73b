"""End Ollama's reply with calls."""

from collections.abc import Sequence

from wholestream._apis.call_writer import CallWriter
from wholestream._apis.ollama.events import is_last
from wholestream._markup.offer import AllowedCall
from wholestream._model.json import Json, copy_fields, obj


class OllamaCallWriter(CallWriter):
    """The calls get a line before the last one, which says `stop` even after a call."""

    def with_calls(self, events: list[Json], choice: int, calls: Sequence[AllowedCall]) -> list[Json]:
        last = next(position for position, event in enumerate(events) if is_last(event))
        pieces = [
            {"id": call.id, "function": {"index": index, "name": call.name, "arguments": call.arguments}}
            for index, call in enumerate(calls)
        ]
        empty = {"role": "assistant", "content": ""}
        message = empty | obj(events[last].get("message")) | {"tool_calls": pieces}
        line = copy_fields(events[last], "model", "created_at") | {"message": message, "done": False}
        events[last]["message"] = empty
        return [*(event for event in events[:last] if not _is_emptied(event)), line, *events[last:]]


def _is_emptied(event: Json) -> bool:
    return "message" in event and not any(value for key, value in obj(event["message"]).items() if key != "role")
