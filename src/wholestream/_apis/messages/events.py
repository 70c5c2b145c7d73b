"""The shape of Messages events."""

from collections.abc import Iterator
from functools import partial

from wholestream._apis.api import OTHER_OUTPUT, Cut, NoAnswer, in_one_piece
from wholestream._apis.edit import Slot, TextKind
from wholestream._model.json import Json, is_index, obj, objects, string, write

MESSAGE_EVENTS = ("message_start", "message_delta", "message_stop")
BLOCK_EVENTS = ("content_block_delta", "content_block_start", "content_block_stop")
# A text stands under one of three keys, in a block or in a delta.
TEXT_KINDS: dict[str, TextKind] = {"text": "text", "thinking": "reasoning", "partial_json": "arguments"}
DELTA_TYPES = {"text": "text_delta", "thinking": "thinking_delta", "partial_json": "input_json_delta"}
PROMPT_TOKENS = ("input_tokens", "cache_read_input_tokens", "cache_creation_input_tokens")  # in the usage
_EVENTS = BLOCK_EVENTS + MESSAGE_EVENTS


def recognises(event: Json) -> bool:
    kind = event.get("type")
    if kind == "message_start":
        return isinstance(event.get("message"), dict)
    return kind in BLOCK_EVENTS or is_reply(event)


def is_event(event: Json) -> bool:
    return event.get("type") in _EVENTS


def is_idle(event: Json) -> bool:
    return not is_event(event)


def only_ends(event: Json) -> bool:
    return event.get("type") == "message_stop" and "usage" not in event


def answer_in(event: Json) -> str | NoAnswer:
    kind = event.get("type")
    if kind == "content_block_delta":
        delta = event["delta"]
        return NoAnswer.REASONING if delta.get("thinking") else string(delta.get("text"))
    if kind == "content_block_start":
        return _answer_in_block(event["content_block"])
    if kind == "message_start":
        blocks = objects(event["message"].get("content"))  # the types in a repeated start have not been checked
        return "".join(map(_answer_in_block, blocks))
    return ""


def _answer_in_block(block: Json) -> str:
    kind = block.get("type")
    if kind == "text":
        return string(block.get("text"))
    if kind in ("thinking", "redacted_thinking", "fallback"):
        return ""
    return OTHER_OUTPUT


def is_reply(value: Json) -> bool:
    return value.get("type") == "message" and value.get("role") == "assistant" and type(value.get("content")) is list


def event_name(event: Json) -> bytes:
    return string(event["type"]).encode() if is_event(event) else b""


def index_of(event: Json) -> int:
    index = event.get("index")
    return index if is_index(index) else 0


def channel_name(index: int, key: str) -> str:
    return f"content[{index}].{key}"


def slots_of(event: Json) -> list[Slot]:
    """Where an event holds text."""
    if event.get("type") not in BLOCK_EVENTS:
        return []
    holder = obj(event.get("delta") or event.get("content_block"))
    return [slot_of(holder, key, index_of(event)) for key in TEXT_KINDS if isinstance(holder.get(key), str)]


def slot_of(holder: Json, key: str, index: int) -> Slot:
    wrap = partial(_delta_event, index, key)
    return Slot(holder, key, TEXT_KINDS[key], index, channel_name(index, key), wrap)


def reply_to_events(reply: Json, cut: Cut = in_one_piece) -> Iterator[Json]:
    stop = {"stop_reason": reply.get("stop_reason"), "stop_sequence": reply.get("stop_sequence")}
    yield {"type": "message_start", "message": reply | {"stop_reason": None, "stop_sequence": None, "content": []}}
    for index, block in enumerate(reply["content"]):
        if type(block) is dict:
            yield from _block_to_events(index, block, cut)
        else:  # the rules will say what is wrong with it
            yield {"type": "content_block_start", "index": index, "content_block": block}
    usage = reply.get("usage") or {"output_tokens": 0}
    yield {"type": "message_delta", "delta": stop, "usage": usage}
    yield {"type": "message_stop"}


def _block_to_events(index: int, block: Json, cut: Cut) -> Iterator[Json]:
    start = dict(block)
    texts = {}  # what moves out of the start, and into deltas
    for key in ("text", "thinking"):
        if isinstance(block.get(key), str):
            texts[key] = block[key]
            start[key] = ""
    if block.get("type") == "tool_use":
        arguments = block.get("input") or {}
        texts["partial_json"] = string(arguments) or write(arguments)
        start["input"] = {}

    yield {"type": "content_block_start", "index": index, "content_block": start}
    for key, text in texts.items():
        for piece in cut(text):
            yield _delta_event(index, key, piece)
    yield {"type": "content_block_stop", "index": index}


def _delta_event(index: int, key: str, text: str) -> Json:
    return {"type": "content_block_delta", "index": index, "delta": {"type": DELTA_TYPES[key], key: text}}
