"""The shape of Responses events. Nothing here has state, or changes an event.

An event's type is `response.`, a *stem* and a *step*: `response.output_text.delta` is the step `delta` of the stem
`output_text`. The response's own events, such as `response.created`, have no stem. A text appears as deltas, and again
whole in each event that closes it. Such a whole text is a *statement*.
"""

import re
from collections.abc import Iterator
from functools import lru_cache

import msgspec

from wholestream._apis.api import OTHER_OUTPUT, Cut, NoAnswer, in_one_piece
from wholestream._apis.edit import TextKind
from wholestream._model.json import Json, is_index, obj, objects, string

FINAL_STEPS = ("completed", "incomplete", "failed", "cancelled", "done")

_HEARTBEATS = frozenset({"response.heartbeat", "response.keepalive", "response.keep_alive", "response.ping"})
_TYPE = re.compile(r"response\.([\w.]{1,80})", re.ASCII)  # safe on an `event:` line, and in a channel's name


class TextPlace(msgspec.Struct, frozen=True):
    """Where one kind of text stands in an item."""

    item: str  # the type of the item
    holder: str  # the type of the part that has the text, or of the item itself
    key: str
    kind: TextKind


# A text's stem is the middle of its events' types, as in `response.output_text.delta`.
TEXTS = {
    "output_text": TextPlace("message", "output_text", "text", "text"),
    "refusal": TextPlace("message", "refusal", "refusal", "refusal"),
    "reasoning_text": TextPlace("reasoning", "reasoning_text", "text", "reasoning"),
    "reasoning_summary_text": TextPlace("reasoning", "summary_text", "text", "reasoning"),
    "function_call_arguments": TextPlace("function_call", "function_call", "arguments", "arguments"),
    "custom_tool_call_input": TextPlace("custom_tool_call", "custom_tool_call", "input", "input"),
}
KINDS = {stem: place.kind for stem, place in TEXTS.items()}
# The texts whose deltas must equal their statements. OpenAI's own summaries can differ, so they are not among them.
CHECKED = TEXTS.keys() - {"reasoning_summary_text"}
MESSAGE_PARTS = ("output_text", "refusal")
CALL_TYPES = {"function_call": "function_call_arguments", "custom_tool_call": "custom_tool_call_input"}  # to the stem
STEMS = {place.holder: stem for stem, place in TEXTS.items()}
_PART_LISTS = {"content": "content_part", "summary": "reasoning_summary_part"}


Statement = tuple[Json, str, str]  # a holder, the key under which it has a whole text, and that text's stem


def recognises(event: Json) -> bool:
    if event.get("object") == "response" and isinstance(event.get("output"), list):
        return True
    return string(event.get("type")).startswith("response.")


def is_event(event: Json) -> bool:
    kind = event.get("type")
    if type(kind) is not str or kind in _HEARTBEATS:
        return False
    return kind.startswith("response.") or kind == "error"


def is_idle(event: Json) -> bool:
    return not is_event(event)


def answer_in(event: Json) -> str | NoAnswer:
    kind = event.get("type")
    if kind in ("response.output_text.delta", "response.refusal.delta"):
        return string(event.get("delta"))
    if kind in ("response.output_item.added", "response.output_item.done"):
        return _answer_in_item(obj(event.get("item")))
    if kind in ("response.completed", "response.done"):
        output = objects(obj(event.get("response")).get("output"))
        return "".join(map(_answer_in_item, output))
    if kind in ("response.reasoning_text.delta", "response.reasoning_summary_text.delta", "response.reasoning.delta"):
        return NoAnswer.REASONING
    return OTHER_OUTPUT if kind == "response.audio.delta" else ""


def _answer_in_item(item: Json) -> str:
    kind = item.get("type")
    if kind in ("reasoning", None):
        return ""
    if kind != "message":
        return OTHER_OUTPUT
    if not item.get("content"):
        return ""
    has_only_text = all(part.get("type") in MESSAGE_PARTS for part in objects(item["content"]))
    return stated_text(item) if has_only_text else OTHER_OUTPUT


def is_reply(value: Json) -> bool:
    return value.get("object") == "response" and "type" not in value


def event_name(event: Json) -> bytes:
    kind = string(event.get("type"))
    return kind.encode() if _TYPE.fullmatch(kind) else b""


def stem_and_step(event: Json) -> tuple[str, str]:
    """The two halves of an event's type. Both are empty for an event that is not the API's."""
    kind = event.get("type")
    if type(kind) is not str or len(kind) >= 100:  # a long one would stay in the cache
        return "", ""
    return _split_type(kind)


@lru_cache(maxsize=256)
def _split_type(kind: str) -> tuple[str, str]:
    found = _TYPE.fullmatch(kind)
    if not found:
        return "", ""
    stem, _, step = found[1].rpartition(".")
    return stem, step


def is_known(event: Json, stem: str, step: str) -> bool:
    """Whether an event is plainly about the response or one of its items, and not a vendor's own."""
    if not stem:
        return step in ("created", "queued", "in_progress", *FINAL_STEPS)
    if stem in TEXTS or stem in ("output_item", "content_part"):
        return True
    return "output_index" in event or bool(ids_of(event))


def status_of(response: Json, step: str) -> str:
    """How a final event says that the response has ended. If its type and its status differ, the worse counts."""
    status = response.get("status")
    if status in ("failed", "cancelled"):
        return string(status)
    if step in ("completed", "done") and status in FINAL_STEPS:
        return string(status)
    return step


def reason_of(response: Json, status: str) -> str:
    """The finish reason of a response that has ended with this status."""
    if status == "incomplete":
        reason = string(obj(response.get("incomplete_details")).get("reason"))
        return reason[:100] or "length"
    if status in ("completed", "done"):
        return "stop"
    if status == "failed":
        return "error"
    return status


def is_from_root(holder: Json) -> bool:
    """With several agents, an event or an item names its own. Only the root agent speaks to the user."""
    return "agent" not in holder or obj(holder["agent"]).get("agent_name") in ("/root", "root", "", None)


def item_type_of(event: Json, stem: str) -> str:
    """The type of item that an event needs, or `""` if it does not show one."""
    if stem == "output_item":
        return string(obj(event.get("item")).get("type"))[:100]
    if stem == "content_part":
        stem = STEMS.get(string(obj(event.get("part")).get("type")), "")
    return TEXTS[stem].item if stem in TEXTS else ""


def channel_name(index: int, stem: str, part: int) -> str:
    return f"output[{index}].{stem}[{part}]"


def ids_of(event: Json) -> list[str]:
    """Every id by which an event names its item, with the most telling one first."""
    ids = []
    item_id = event.get("item_id")
    if item_id and type(item_id) is str:
        ids.append(item_id)
    if type(event.get("item")) is dict:
        ids += ids_in(event["item"])
    call_id = event.get("call_id")
    if call_id and type(call_id) is str:
        ids.append(call_id)
    return ids


def ids_in(item: Json) -> list[str]:
    return [value for value in (item.get("id"), item.get("call_id")) if value and type(value) is str]


def part_of(event: Json) -> int:
    """The number of the part that an event names, or 0 if it names none."""
    if "content_index" in event:
        part = event["content_index"]
    elif "summary_index" in event:
        part = event["summary_index"]
    else:
        part = event.get("command_index")
    return part if is_index(part) else 0


def statements(event: Json, stem: str) -> list[Statement]:
    """The texts that a `done` event repeats."""
    if stem in TEXTS:
        key = TEXTS[stem].key
        return [(event, key, stem)] if type(event.get(key)) is str else []
    if stem in _PART_LISTS.values():
        statement = _statement(obj(event.get("part")))
        return [statement] if statement else []
    if stem == "output_item":
        return statements_in(obj(event.get("item")))
    return []


def statements_in(item: Json) -> list[Statement]:
    holders = [item]
    for key in ("summary", "content"):
        if item.get(key):
            holders += objects(item[key])
    stated = []
    for holder in holders:
        if statement := _statement(holder):
            stated.append(statement)
    return stated


def stated_text(item: Json) -> str:
    return "".join([holder[key] for holder, key, _ in statements_in(item)])


def new_part(stem: str, text: str) -> Json:
    """A part of a message."""
    part: Json = {"type": stem, TEXTS[stem].key: text}
    if stem == "output_text":
        part["annotations"] = []
    return part


def reply_to_events(reply: Json, cut: Cut = in_one_piece) -> Iterator[Json]:
    """The stream that would have built a reply."""
    for number, (step, fields) in enumerate(_steps(reply, cut)):
        yield {"type": f"response.{step}", "sequence_number": number, **fields}


def _steps(reply: Json, cut: Cut) -> Iterator[tuple[str, Json]]:
    yield "created", {"response": reply | {"status": "in_progress", "output": [], "usage": None, "error": None}}
    for index, item in enumerate(objects(reply.get("output"))):
        yield from _item_steps(index, item, cut)
    status = reply.get("status") or "completed"
    if status in ("completed", "incomplete", "failed", "cancelled"):
        yield status, {"response": reply}


def _item_steps(index: int, item: Json, cut: Cut) -> Iterator[tuple[str, Json]]:
    lists = [key for key in _PART_LISTS if isinstance(item.get(key), list)]
    yield "output_item.added", {"output_index": index, "item": blank(item) | {key: [] for key in lists}}
    address = {"item_id": item.get("id"), "output_index": index}
    yield from _text_steps(item, address, cut)
    for key in lists:
        stem = _PART_LISTS[key]
        for number, part in enumerate(objects(item[key])):
            part_address = address | {f"{key}_index": number}
            yield f"{stem}.added", part_address | {"part": blank(part)}
            yield from _text_steps(part, part_address, cut)
            yield f"{stem}.done", part_address | {"part": dict(part)}
    yield "output_item.done", {"output_index": index, "item": item}


def _text_steps(holder: Json, address: Json, cut: Cut) -> Iterator[tuple[str, Json]]:
    statement = _statement(holder)
    if not statement:
        return
    _, key, stem = statement
    if stem == "output_text":
        address = address | {"logprobs": []}
    for piece in cut(holder[key]):
        yield f"{stem}.delta", address | {"delta": piece}
    yield f"{stem}.done", address | {key: holder[key]}


def _statement(holder: Json) -> Statement | None:
    kind = holder.get("type")
    if type(kind) is not str or kind not in STEMS:
        return None
    stem = STEMS[kind]
    key = TEXTS[stem].key
    if type(holder.get(key)) is not str:
        return None
    return holder, key, stem


def blank(holder: Json) -> Json:
    """A part or a call without its text, as the event that adds it has it."""
    if statement := _statement(holder):
        _, key, _ = statement
        return holder | {key: ""}
    return dict(holder)
