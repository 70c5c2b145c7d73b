"""Where a chat delta or message holds text."""

from collections.abc import Callable, Iterator

from wholestream._apis.chat.chunks import REASONING_FIELDS, TEXT_FIELDS, TEXTS_OF_A_DETAIL
from wholestream._apis.edit import Slot, TextKind
from wholestream._model.json import Json, copy_fields, is_index, obj, objects


def of_choice(choice: Json, index: int) -> Iterator[Slot]:
    """The slots of a chunk's choice, or of an unstreamed reply's."""
    if "delta" in choice:
        return of(obj(choice["delta"]), index)
    return of(obj(choice.get("message")), index)


def has_text(delta: Json) -> bool:
    return any(slot.holder[slot.key] for slot in of(delta, 0))


def of(delta: Json, choice: int) -> Iterator[Slot]:
    """Every place where a delta holds a string of the reply, even an empty one."""
    for key in REASONING_FIELDS:
        if isinstance(delta.get(key), str):
            yield _field(delta, key, "reasoning", choice)
    yield from of_answer(delta, choice)
    if TEXT_FIELDS.issuperset(delta):
        return
    for position, call in enumerate(objects(delta.get("tool_calls"))):
        index = call["index"] if is_index(call.get("index")) else position
        for key, field in (("function", "arguments"), ("custom", "input")):
            if isinstance(obj(call.get(key)).get(field), str):
                yield _call(call, key, field, choice, index)
    if isinstance(obj(delta.get("function_call")).get("arguments"), str):
        yield _nested(delta, "function_call", "arguments", "arguments", choice)
    if isinstance(obj(delta.get("audio")).get("transcript"), str):
        yield _nested(delta, "audio", "transcript", "text", choice)
    for detail in objects(delta.get("reasoning_details")):
        for key in TEXTS_OF_A_DETAIL:
            if isinstance(detail.get(key), str):
                yield _detail(detail, key, choice)


def of_answer(delta: Json, choice: int) -> Iterator[Slot]:
    """The content, as a string or as a list of parts, and the refusal."""
    if isinstance(delta.get("content"), str):
        yield _field(delta, "content", "text", choice)
    for part in objects(delta.get("content")):
        for thought in objects(part.get("thinking")):
            if isinstance(thought.get("text"), str):
                yield _part(thought, "text", "reasoning", choice, "thinking", _thinking_parts)
        if isinstance(part.get("thinking"), str):
            yield _part(part, "thinking", "reasoning", choice, "thinking", _thinking_string)
        if isinstance(part.get("text"), str):
            yield _part(part, "text", "text", choice, "content", lambda text: {"type": "text", "text": text})
    if isinstance(delta.get("refusal"), str):
        yield _field(delta, "refusal", "refusal", choice)


def call_name(choice: int, index: int) -> str:
    """The name of the channel that has a call's arguments."""
    return f"choices[{choice}].tool_calls[{index}]"


def function_call_name(choice: int) -> str:
    """The name of the channel that has the arguments of a legacy `function_call`."""
    return f"choices[{choice}].function_call"


def _field(delta: Json, key: str, kind: TextKind, choice: int) -> Slot:
    return Slot(delta, key, kind, choice, f"choices[{choice}].{key}", lambda text: {key: text})


def _nested(delta: Json, key: str, field: str, kind: TextKind, choice: int) -> Slot:
    return Slot(delta[key], field, kind, choice, f"choices[{choice}].{key}", lambda text: {key: {field: text}})


def _part(part: Json, key: str, kind: TextKind, choice: int, name: str, build: Callable[[str], Json]) -> Slot:
    return Slot(part, key, kind, choice, f"choices[{choice}].{name}", lambda text: {"content": [build(text)]})


def _thinking_parts(text: str) -> Json:
    return {"type": "thinking", "thinking": [{"type": "text", "text": text}]}


def _thinking_string(text: str) -> Json:
    return {"type": "thinking", "thinking": text}


def _call(call: Json, key: str, field: str, choice: int, index: int) -> Slot:
    def wrap(text: str) -> Json:
        return {"tool_calls": [{"index": index, key: {field: text}}]}

    kind: TextKind = "arguments" if key == "function" else "input"
    return Slot(call[key], field, kind, choice, call_name(choice, index), wrap)


def _detail(detail: Json, key: str, choice: int) -> Slot:
    address = copy_fields(detail, "type", "index")
    index = detail["index"] if is_index(detail.get("index")) else 0
    name = f"choices[{choice}].reasoning_details[{index}].{key}"
    return Slot(detail, key, "reasoning", choice, name, lambda text: {"reasoning_details": [address | {key: text}]})
