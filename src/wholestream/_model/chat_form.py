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
    message: Json = {"role": "assistant", "content": text}
    if calls and not text:
        message["content"] = None
    optional = {
        "extra_content": sent.get("extra_content"),
        "reasoning_details": sent.get("reasoning_details"),
        "refusal": refusal,
        "tool_calls": calls,
    }
    return message | _filled(optional)


def own_message(plain: Json, calls: list[Json], sent: Json, thought: str, reasoning: bool | None) -> Json:
    """The server's own message, with the text and the calls of the plain one.

    Args:
        plain: What `plain_message` has made of the reply.
        calls: The reply's calls, as the server gave them.
        sent: The server's message.
        thought: The reply's reasoning.
        reasoning: Whether all reasoning goes back, or none. With `None`, sealed reasoning does, and plain reasoning if
            there is a call.
    """
    keeps_sealed = reasoning is not False
    keeps_plain = bool(calls) if reasoning is None else reasoning
    message = _without(sent, ("refusal", "tool_calls", "function_call")) | plain
    message = _without(message, _ONLY_IN_REPLIES)
    if not keeps_plain:
        message = _without(message, _PLAIN_REASONING)
    if not keeps_sealed:
        message = _without(message, _SEALED_REASONING)

    content = sent.get("content")
    parts = objects(content)
    if not keeps_sealed:
        parts = [part for part in parts if part.get("type") not in _REASONING_PARTS]
    if any(part.get("type") != "text" for part in parts):
        message["content"] = parts
    elif keeps_plain and thought and thought in string(content):  # `think_tags` has taken it out of the text
        message["content"] = content

    if "audio" in message:
        message["audio"] = {"id": obj(message["audio"]).get("id")}

    if not calls:
        return message
    if sent.get("function_call") and not sent.get("tool_calls"):  # the older form, which has room for one call
        plain_calls = message.pop("tool_calls")
        message["function_call"] = plain_calls[0]["function"]
    else:
        pairs = zip(calls, plain["tool_calls"], strict=True)
        message["tool_calls"] = [_own_call(native, call) for native, call in pairs]
    return message


def as_input(message: Json) -> Json:
    """A message as a request takes it. A reply has several of these if the server has run a tool itself."""
    return _without(message, (*_ONLY_IN_REPLIES, "metadata"))


def _own_call(native: Json, plain: Json) -> Json:
    """A plain call, with any other fields that the server gave it."""
    key = plain["type"]  # `function` or `custom`, under which the name and the arguments are
    call = _filled(native) | plain
    call[key] = _filled(obj(native.get(key))) | plain[key]
    return call


def plain_call(call_id: str, name: str, arguments: str, native: Json, *, is_custom: bool) -> Json:
    """A complete call, as any provider takes it."""
    arguments = well_formed(arguments)
    call: Json
    if is_custom:
        call = {"id": call_id, "type": "custom", "custom": {"name": name, "input": arguments}}
    else:
        call = {"id": call_id, "type": "function", "function": {"name": name, "arguments": _strict_json(arguments)}}
    if native.get("extra_content"):  # Google's signature
        call["extra_content"] = native["extra_content"]
    return call


def _strict_json(arguments: str) -> str:
    """The arguments as they are, or written anew if a strict server would refuse them."""
    try:
        msgspec.json.decode(arguments)
    except (msgspec.DecodeError, RecursionError):
        stripped = arguments.strip()
        if not stripped:
            return "{}"
        return json.dumps(parse(stripped), ensure_ascii=False)
    return arguments


def _filled(fields: Json) -> Json:
    return {key: value for key, value in fields.items() if value}


def _without(fields: Json, keys: tuple[str, ...]) -> Json:
    return {key: value for key, value in fields.items() if key not in keys}
