"""The assistant's message in chat form, for the next request.

A provider refuses that request if its reasoning or its signature is missing, and each keeps those under a name of its
own. So the history starts from the server's message, and there is a list only of what to leave out.
"""

import json

import msgspec

from wholestream._model.json import Json, obj, objects, string
from wholestream._model.parsing import parse
from wholestream._text.carry import well_formed

# These describe a reply, and OpenAI, Groq or Together refuses them in a request.
_ONLY_IN_REPLIES = ("annotations", "channel", "executed_tools", "index", "token_id", "logprobs", "finish_reason")
# DeepSeek and Kimi need these back with a call. Without one, some servers refuse them.
_PLAIN_REASONING = ("reasoning_content", "reasoning", "thinking", "reasoning_text")
_SEALED_REASONING = ("reasoning_details", "thinking_blocks", "reasoning_opaque")
_REASONING_PARTS = ("thinking", "reasoning")


def plain_message(text: str, refusal: str, calls: list[Json], sent: Json) -> Json:
    """A message that any provider takes. `sent` is the server's own, if the reply was read from chat."""
    message = {"role": "assistant", "content": text or (None if calls else "")}
    message |= {key: sent[key] for key in ("extra_content", "reasoning_details") if sent.get(key)}
    extras: Json = {"refusal": refusal, "tool_calls": calls}
    return message | _filled(extras)


def own_message(plain: Json, calls: list[Json], sent: Json, thought: str, reasoning: bool | None) -> Json:
    """The server's own message, with the text and the calls of the plain one. `thought` is the reply's reasoning."""
    wants_reasoning = bool(calls) if reasoning is None else reasoning
    left_out = [*_ONLY_IN_REPLIES, *(() if wants_reasoning else _PLAIN_REASONING)]
    left_out += _SEALED_REASONING if reasoning is False else ()
    message = {key: value for key, value in sent.items() if key not in ("refusal", "tool_calls", "function_call")}
    message = {key: value for key, value in (message | plain).items() if key not in left_out}

    content = sent.get("content")
    parts = [part for part in objects(content) if reasoning is not False or part.get("type") not in _REASONING_PARTS]
    if any(part.get("type") != "text" for part in parts):
        message["content"] = parts
    elif wants_reasoning and thought and thought in string(content):  # `think_tags` has taken it out of the text
        message["content"] = content

    if "audio" in message:
        message["audio"] = {"id": obj(message["audio"]).get("id")}
    if calls and sent.get("function_call") and not sent.get("tool_calls"):
        message["function_call"] = message.pop("tool_calls")[0]["function"]
    elif calls:
        message["tool_calls"] = [_own_call(*pair) for pair in zip(calls, plain["tool_calls"], strict=True)]
    return message


def as_input(message: Json) -> Json:
    """One of several messages in a reply, for which the server has run a tool itself."""
    return {key: value for key, value in message.items() if key not in (*_ONLY_IN_REPLIES, "metadata")}


def _own_call(native: Json, plain: Json) -> Json:
    key = plain["type"]
    return _filled(native) | plain | {key: _filled(obj(native.get(key))) | plain[key]}


def plain_call(call_id: str, name: str, arguments: str, native: Json, *, is_custom: bool) -> Json:
    """A complete call, as any provider takes it."""
    arguments = well_formed(arguments)
    signature = _filled({"extra_content": native.get("extra_content")})  # Google's
    if is_custom:
        return {"id": call_id, "type": "custom", "custom": {"name": name, "input": arguments}, **signature}
    try:
        msgspec.json.decode(arguments)
    except (msgspec.DecodeError, RecursionError):  # what a strict server would refuse
        arguments = json.dumps(parse(arguments.strip() or "{}"), ensure_ascii=False)
    return {"id": call_id, "type": "function", "function": {"name": name, "arguments": arguments}, **signature}


def _filled(fields: Json) -> Json:
    return {key: value for key, value in fields.items() if value}
