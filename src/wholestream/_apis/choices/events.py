"""The shape of a chunk of `choices`."""

from wholestream._apis.failures import as_error, gave_up
from wholestream._model import finish_reasons
from wholestream._model.json import Json, is_index, obj, objects
from wholestream._model.limits import MOST_OF_A_KIND, too_many
from wholestream._model.reply import StreamError

ENDING = "[DONE] or a finish reason"


def is_event(event: Json) -> bool:
    return "choices" in event or bool(event.get("usage")) or "x_groq" in event


def is_idle(event: Json) -> bool:
    return not event.get("usage") and not any(
        choice.get("finish_reason")
        or choice.get("text")
        or any(value for key, value in obj(choice.get("delta")).items() if key != "role")
        for choice in objects(event.get("choices"))
    )


def usage_in(chunk: Json) -> Json:
    """Groq has it in a field of its own, and Moonshot in the choice."""
    usage = chunk.get("usage") or obj(chunk.get("x_groq")).get("usage")
    for choice in chunk.get("choices", ()):
        usage = usage or choice.get("usage")
    return obj(usage)


def index_of(choice: Json, position: int) -> int:
    index = choice.get("index")
    if type(index) is int and 0 <= index < MOST_OF_A_KIND:
        return index
    index = index if is_index(index) else position
    if index >= MOST_OF_A_KIND:
        raise too_many("choices")
    return index


def failure_of(choice: Json) -> StreamError | None:
    """The error, if a choice says that the reply failed."""
    reason = choice.get("finish_reason")
    if reason in finish_reasons.FAILURES or ("error" in choice and obj(choice["error"]).get("message")):
        return as_error(choice["error"]) if choice.get("error") else gave_up("finish reason", str(reason))
    return None
