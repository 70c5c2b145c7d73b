"""End a chat choice with calls."""

from collections.abc import Sequence

from wholestream._apis.call_writer import CallWriter
from wholestream._apis.choices.envelope import Envelope
from wholestream._markup.offer import AllowedCall
from wholestream._model.json import Json, objects, write


class ChatCallWriter(CallWriter):
    """Each call gets a chunk, just before the one with the finish reason."""

    def with_calls(self, events: list[Json], choice: int, calls: Sequence[AllowedCall]) -> list[Json]:
        envelope = Envelope("delta")
        last, end = 0, Json()  # the choice's last event, and its part of that
        for position, event in enumerate(events):
            for own in (own for own in event.get("choices", ()) if own["index"] == choice):
                envelope.follow(event)
                own["finish_reason"] = None
                last, end = position, own
        # Whatever else the last event says comes before the calls, and it keeps only the finish reason and the usage.
        chunks = [envelope.chunk(choice, end["delta"])]
        chunks += [envelope.chunk(choice, {"tool_calls": [_piece(index, call)]}) for index, call in enumerate(calls)]
        end |= {"delta": {}, "finish_reason": "tool_calls"}
        return [event for event in events[:last] + chunks + events[last:] if not _is_emptied(event)]

    def signs_reasoning(self, event: Json) -> bool:
        deltas = [choice["delta"] for choice in event.get("choices", ())]
        lists = [delta.get(key) for delta in deltas for key in ("reasoning_details", "thinking_blocks")]
        return any(entry.get("signature") for entries in lists for entry in objects(entries))


def _piece(index: int, call: AllowedCall) -> Json:
    function = {"name": call.name, "arguments": write(call.arguments)}
    return {"index": index, "id": call.id, "type": "function", "function": function}


def _is_emptied(event: Json) -> bool:
    choices = event.get("choices")
    if not choices or event.get("usage"):
        return False
    return not any(choice.get("finish_reason") or any(choice["delta"].values()) for choice in choices)
