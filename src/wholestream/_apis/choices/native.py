"""Join chunks of `choices` into the reply that would have come unstreamed."""

from collections.abc import Callable, Container, Iterable

from wholestream._apis.choices.chunks import index_of
from wholestream._model.json import Json, obj, objects

_FROM_FIRST = ("id", "created", "model")


def join_chunks(events: Iterable[Json], kind: str, join_choice: Callable[[list[Json]], Json]) -> Json:
    """The whole reply, whose `object` is `kind`.

    `join_choice` makes the fields that hold one choice's text. Of any other field, the latest value counts.
    """
    reply: Json = {}
    pieces: dict[int, list[Json]] = {}
    for event in events:
        is_side_event = not event.get("choices") and "type" in event
        if is_side_event:
            continue
        settled = [key for key in _FROM_FIRST if reply.get(key)]
        keep_latest(reply, _without(event, settled))
        for position, choice in enumerate(objects(event.get("choices"))):
            pieces.setdefault(index_of(choice, position), []).append(choice)
    reply.pop("obfuscation", None)
    choices = [_join_fields(index, pieces[index]) | join_choice(pieces[index]) for index in sorted(pieces)]
    for holder in (obj(reply.get("x_groq")), *choices):  # Groq's place for the usage, and Moonshot's
        if holder.get("usage") and not reply.get("usage"):
            reply["usage"] = holder["usage"]
    return reply | {"object": kind, "choices": choices}


def keep_latest(held: Json, fields: Json) -> None:
    """Update `held` with some fields. An empty value does not replace one that is there."""
    for key, value in fields.items():
        if value or key not in held:
            held[key] = value


def _without(fields: Json, keys: Container[str]) -> Json:
    return {key: value for key, value in fields.items() if key not in keys}


def _join_fields(index: int, pieces: list[Json]) -> Json:
    """All of a choice but its text."""
    choice: Json = {"index": index, "finish_reason": None}
    logprobs: Json = {}
    token_ids = []
    for piece in pieces:
        keep_latest(choice, _without(piece, ("delta", "text", "index")))
        if isinstance(piece.get("token_ids"), list):
            token_ids += piece["token_ids"]
        for key, value in obj(piece.get("logprobs")).items():
            if isinstance(value, list) and isinstance(logprobs.get(key), list):
                logprobs[key] += value
            else:
                keep_latest(logprobs, {key: value})
    if logprobs:
        choice["logprobs"] = logprobs
    if token_ids:
        choice["token_ids"] = token_ids
    return choice
