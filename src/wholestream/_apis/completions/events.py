"""The shape of a completion. A chunk and a whole reply look the same."""

from wholestream._model.json import Json, objects, string


def recognises(event: Json) -> bool:
    choices = objects(event.get("choices"))
    return any("text" in choice and ("index" in choice or "finish_reason" in choice) for choice in choices)


def answer_in(event: Json) -> str:
    return "".join(string(choice.get("text")) for choice in event.get("choices", ()))


def is_reply(value: Json) -> bool:
    return bool(objects(value.get("choices")))


def reply_to_events(reply: Json) -> list[Json]:
    return [reply]
