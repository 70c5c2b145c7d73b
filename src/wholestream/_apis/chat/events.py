"""The shape of chat's chunks and replies."""

from wholestream._model.json import Json, obj, objects


def recognises(event: Json) -> bool:
    return any("delta" in choice or "message" in choice for choice in objects(event.get("choices")))


def is_reply(value: Json) -> bool:
    choices = objects(value.get("choices"))
    return bool(choices) and all("delta" not in choice and type(choice.get("message")) is dict for choice in choices)


def reply_to_events(reply: Json) -> list[Json]:
    for choice in objects(reply["choices"]):
        delta = choice["delta"] = choice.pop("message")
        for index, call in enumerate(objects(delta.get("tool_calls"))):
            call["index"] = index
    return [reply | {"object": "chat.completion.chunk"}]


def function_of(call: Json) -> Json:
    """The part of a tool call that has its name and its arguments, or a custom tool's input."""
    return obj(call.get("function") or call.get("custom"))
