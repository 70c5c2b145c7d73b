"""End a message with calls."""

from collections.abc import Iterator, Sequence

from wholestream._apis.call_writer import CallWriter
from wholestream._apis.messages.events import BLOCK_EVENTS, index_of, slots_of
from wholestream._markup.offer import AllowedCall
from wholestream._model.json import Json, obj, write


class MessagesCallWriter(CallWriter):
    """Each call gets a block. A text block that held only markup goes, since the next request could not have it."""

    def with_calls(self, events: list[Json], choice: int, calls: Sequence[AllowedCall]) -> list[Json]:
        of_blocks = [event for event in events if event.get("type") in BLOCK_EVENTS]
        count = max(map(index_of, of_blocks)) + 1
        if self._is_blank_text([event for event in of_blocks if index_of(event) == count - 1]):
            count -= 1
        added = [event for index, call in enumerate(calls, count) for event in _block(index, call)]

        rewritten = []
        for event in events:
            if event.get("type") == "message_delta" and event["delta"].get("stop_reason"):
                event["delta"] |= {"stop_reason": "tool_use", "stop_sequence": None}
            if event.get("type") not in BLOCK_EVENTS or (index_of(event) < count and not _is_emptied(event)):
                rewritten.append(event)
            if event is of_blocks[-1]:
                rewritten += added
        return rewritten

    def opens_text(self, event: Json) -> bool:
        block = obj(event.get("content_block"))
        return block.get("type") == "text" and not block.get("text")

    def signs_reasoning(self, event: Json) -> bool:
        return bool(obj(event.get("delta") or event.get("content_block")).get("signature"))

    def _is_blank_text(self, block: list[Json]) -> bool:
        return self.opens_text(block[0]) and not "".join(map(_text_of, block)).strip()


def _text_of(event: Json) -> str:
    return "".join(slot.holder[slot.key] for slot in slots_of(event))


def _is_emptied(event: Json) -> bool:
    return event["type"] == "content_block_delta" and bool(slots_of(event)) and not _text_of(event)


def _block(index: int, call: AllowedCall) -> Iterator[Json]:
    start = {"type": "tool_use", "id": call.id, "name": call.name, "input": {}}
    delta = {"type": "input_json_delta", "partial_json": write(call.arguments)}
    yield {"type": "content_block_start", "index": index, "content_block": start}
    yield {"type": "content_block_delta", "index": index, "delta": delta}
    yield {"type": "content_block_stop", "index": index}
