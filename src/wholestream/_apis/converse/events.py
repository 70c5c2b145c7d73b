"""The shape of Converse events. Each is an object with one key, which says what it is."""

from collections.abc import Iterator
from functools import partial

from wholestream._apis.api import Cut, in_one_piece
from wholestream._apis.described.blocks import index_in
from wholestream._apis.described.contents import CallStart, Contents, Text, arguments_name
from wholestream._apis.edit import Edit
from wholestream._apis.failures import as_error
from wholestream._apis.field_types import object_in, text_in
from wholestream._model.finish_reasons import in_common_words
from wholestream._model.json import Json, obj, objects, string, write
from wholestream._model.request import Request

INDEX = "contentBlockIndex"
_OF_THE_REPLY = ("contentBlockDelta", "contentBlockStart", "contentBlockStop", "messageStart", "messageStop")


def name_of(event: Json) -> str:
    """Nova puts Bedrock's metrics beside its last event."""
    for key in event:
        if key in _OF_THE_REPLY or key == "metadata" or key.endswith("Exception"):
            return key
    return ""


def recognises(event: Json) -> bool:
    return name_of(event) in _OF_THE_REPLY


def is_event(event: Json) -> bool:
    return bool(name_of(event))


def is_reply(value: Json) -> bool:
    return "stopReason" in value and "message" in obj(value.get("output"))


def contents_of(edit: Edit) -> Contents:
    name, contents = name_of(edit.event), Contents()
    fields = object_in(edit, edit.event, name) if name else {}
    block = index_in(fields, INDEX)
    if name == "contentBlockDelta":
        _read_delta(edit, object_in(edit, fields, "delta"), block, contents)
    elif name == "contentBlockStart":
        _read_start(edit, object_in(edit, fields, "start"), block, contents)
    elif name == "contentBlockStop":
        contents.stops = block
    elif name == "messageStop":
        contents.reason = in_common_words(string(fields.get("stopReason")) or "stop")
    elif name == "metadata":
        contents.usage, contents.is_final = obj(fields.get("usage")), True
    elif name.endswith("Exception"):  # boto3 raises on an exception frame, but only yields an event of that name
        contents.failure = as_error({"type": name, **fields})
    return contents


def _read_delta(edit: Edit, delta: Json, block: int, contents: Contents) -> None:
    reasoning, call = object_in(edit, delta, "reasoningContent"), object_in(edit, delta, "toolUse")
    if "text" in delta:
        contents.add_text(edit, (delta, "text", "text"), block, f"content[{block}].text", partial(_text, block))
    elif "input" in call:
        contents.add_text(edit, (call, "input", "arguments"), block, arguments_name(block), partial(_arguments, block))
    elif reasoning.get("text") not in (None, ""):
        name = f"content[{block}].reasoningContent"
        contents.add_text(edit, (reasoning, "text", "reasoning"), block, name, partial(_reasoning, block))
    elif reasoning.keys() != {"text"}:
        contents.other, contents.has_media = delta, "image" in delta


def _read_start(edit: Edit, start: Json, block: int, contents: Contents) -> None:
    if call := object_in(edit, start, "toolUse"):
        call_id, name = string(call.get("toolUseId")), text_in(edit, call, "name")
        contents.calls = [CallStart(block, call_id, name, start, is_apps=call.get("type") != "server_tool_use")]
    else:
        contents.starts = block


def _delta(block: int, delta: Json) -> Json:
    return {"contentBlockDelta": {INDEX: block, "delta": delta}}


def _text(block: int, text: str) -> Json:
    return _delta(block, {"text": text})


def _reasoning(block: int, text: str) -> Json:
    return _delta(block, {"reasoningContent": {"text": text}})


def _arguments(block: int, text: str) -> Json:
    return _delta(block, {"toolUse": {"input": text}})


def _blocks_of(reply: Json) -> list[Json]:
    return objects(obj(obj(reply.get("output")).get("message")).get("content"))


def texts_of_reply(reply: Json) -> Iterator[Text]:
    for block in _blocks_of(reply):
        yield block, "text", "text"
        yield obj(obj(block.get("reasoningContent")).get("reasoningText")), "text", "reasoning"


def reply_to_events(reply: Json, cut: Cut = in_one_piece) -> Iterator[Json]:
    yield {"messageStart": {"role": "assistant"}}
    for index, block in enumerate(_blocks_of(reply)):
        yield from _block_to_events(index, block, cut)
        yield {"contentBlockStop": {INDEX: index}}
    yield {"messageStop": {"stopReason": reply["stopReason"]}}
    yield {"metadata": {key: value for key, value in reply.items() if key not in ("output", "stopReason")}}


def _block_to_events(index: int, block: Json, cut: Cut) -> Iterator[Json]:
    if call := dict(obj(block.get("toolUse"))):
        given = call.pop("input", {})
        yield {"contentBlockStart": {INDEX: index, "start": {"toolUse": call}}}
        yield from (_arguments(index, piece) for piece in cut(string(given) or write(given)))
    elif reasoning := dict(obj(block.get("reasoningContent"))):
        reasoning |= obj(reasoning.pop("reasoningText", None))
        yield from (_reasoning(index, piece) for piece in cut(string(reasoning.pop("text", ""))))
        yield from (_delta(index, {"reasoningContent": {key: value}}) for key, value in reasoning.items())
    else:
        cited = obj(block.get("citationsContent"))
        for part in objects(cited.get("content")) or [block]:
            yield from (_text(index, piece) for piece in cut(string(part.get("text"))))
        yield from (_delta(index, {"citation": citation}) for citation in objects(cited.get("citations")))


def runs_tools(request: Request) -> bool:
    """Bedrock runs a `systemTool` itself. What goes straight to the model may switch on its maker's tools."""
    tools = objects(obj(request.get("toolConfig")).get("tools"))
    for_the_model = obj(request.get("additionalModelRequestFields"))
    has_own_tool = any(tool.keys() - {"toolSpec", "cachePoint"} for tool in tools)
    return has_own_tool or any(map(for_the_model.get, ("tools", "mcp_servers", "container")))
