"""End a message with calls."""

from collections.abc import Iterator, Sequence

from wholestream._apis.call_writer import CallWriter
from wholestream._apis.messages.events import BLOCK_EVENTS, index_of, slots_of
from wholestream._markup.offer import AllowedCall
from wholestream._model.json import Json, obj, write


class MessagesCallWriter(CallWriter):
    """Each call gets a block. A text block that held only markup goes, since the next request could not have it."""

    def with_calls(self, events: list[Json], choice: int, calls: Sequence[AllowedCall]) -> list[Json]:
        block_events = [event for event in events if event.get("type") in BLOCK_EVENTS]
        kept_blocks = self._count_kept_blocks(block_events)
        rewritten = []
        for event in events:
            if event.get("type") == "message_delta" and event["delta"].get("stop_reason"):
                event["delta"] |= {"stop_reason": "tool_use", "stop_sequence": None}
            if _is_kept(event, kept_blocks):
                rewritten.append(event)
            if event is block_events[-1]:
                for index, call in enumerate(calls, start=kept_blocks):
                    rewritten.extend(_call_to_events(index, call))
        return rewritten

    def opens_text(self, event: Json) -> bool:
        block = obj(event.get("content_block"))
        return block.get("type") == "text" and not block.get("text")

    def signs_reasoning(self, event: Json) -> bool:
        return bool(obj(event.get("delta") or event.get("content_block")).get("signature"))

    def _count_kept_blocks(self, block_events: list[Json]) -> int:
        """Every block stays, but for a last one that is a blank text."""
        last = max(index_of(event) for event in block_events)
        of_last = [event for event in block_events if index_of(event) == last]
        if not self.opens_text(of_last[0]):
            return last + 1
        text = "".join(_text_of(event) for event in of_last)
        return last + 1 if text.strip() else last


def _is_kept(event: Json, kept_blocks: int) -> bool:
    if event.get("type") not in BLOCK_EVENTS:
        return True
    return index_of(event) < kept_blocks and not _is_emptied(event)


def _is_emptied(event: Json) -> bool:
    """Whether a delta has no text left, now that the markup has been taken out of it."""
    if event["type"] != "content_block_delta" or not slots_of(event):
        return False
    return not _text_of(event)


def _text_of(event: Json) -> str:
    return "".join(slot.holder[slot.key] for slot in slots_of(event))


def _call_to_events(index: int, call: AllowedCall) -> Iterator[Json]:
    start = {"type": "tool_use", "id": call.id, "name": call.name, "input": {}}
    delta = {"type": "input_json_delta", "partial_json": write(call.arguments)}
    yield {"type": "content_block_start", "index": index, "content_block": start}
    yield {"type": "content_block_delta", "index": index, "delta": delta}
    yield {"type": "content_block_stop", "index": index}
