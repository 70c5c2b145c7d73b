"""End a chat choice with calls."""

from collections.abc import Sequence

from wholestream._apis.call_writer import CallWriter
from wholestream._apis.choices.chunks import Envelope
from wholestream._markup.offer import AllowedCall
from wholestream._model.json import Json, objects, write


class ChatCallWriter(CallWriter):
    """Gives each call a chunk, just before the one with the finish reason."""

    def with_calls(self, events: list[Json], choice: int, calls: Sequence[AllowedCall]) -> list[Json]:
        envelope = Envelope("delta")
        last = 0  # the position of the choice's last event
        ending: Json = {}  # the choice, as that event has it
        for position, event in enumerate(events):
            for entry in event.get("choices", ()):
                if entry["index"] == choice:
                    envelope.follow(event)
                    entry["finish_reason"] = None
                    last = position
                    ending = entry

        # Whatever else the last event says comes before the calls, and it keeps only the finish reason and the usage.
        chunks = [envelope.chunk(choice, ending["delta"])]
        for index, call in enumerate(calls):
            chunks.append(envelope.chunk(choice, {"tool_calls": [_piece(index, call)]}))
        ending["delta"] = {}
        ending["finish_reason"] = "tool_calls"
        rewritten = events[:last] + chunks + events[last:]
        return [event for event in rewritten if not _is_emptied(event)]

    def signs_reasoning(self, event: Json) -> bool:
        for choice in event.get("choices", ()):
            delta = choice["delta"]
            entries = objects(delta.get("reasoning_details")) + objects(delta.get("thinking_blocks"))
            if any(entry.get("signature") for entry in entries):
                return True
        return False


def _piece(index: int, call: AllowedCall) -> Json:
    function = {"name": call.name, "arguments": write(call.arguments)}
    return {"index": index, "id": call.id, "type": "function", "function": function}


def _is_emptied(event: Json) -> bool:
    choices = event.get("choices")
    if not choices or event.get("usage"):
        return False
    return not any(map(_says_something, choices))


def _says_something(choice: Json) -> bool:
    return bool(choice.get("finish_reason")) or any(choice["delta"].values())
