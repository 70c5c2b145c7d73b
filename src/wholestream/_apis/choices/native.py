"""Join chunks of `choices` into the reply that would have come unstreamed."""

from collections.abc import Callable, Iterable

from wholestream._apis.choices.events import index_of
from wholestream._model.json import Json, obj, objects

_FROM_FIRST = ("id", "created", "model")


def join_chunks(events: Iterable[Json], kind: str, join_choice: Callable[[list[Json]], Json]) -> Json:
    """`join_choice` makes the fields that hold one choice's text. Of any other field, the latest value counts."""
    reply: Json = {}
    pieces: dict[int, list[Json]] = {}
    for event in events:
        if not event.get("choices") and "type" in event:  # a side event
            continue
        keep_latest(reply, {key: value for key, value in event.items() if not (key in _FROM_FIRST and reply.get(key))})
        for position, choice in enumerate(objects(event.get("choices"))):
            pieces.setdefault(index_of(choice, position), []).append(choice)
    reply.pop("obfuscation", None)
    choices = [_join_fields(index, pieces[index]) | join_choice(pieces[index]) for index in sorted(pieces)]
    for holder in (reply, obj(reply.get("x_groq")), *choices):
        if holder.get("usage") and not reply.get("usage"):
            reply["usage"] = holder["usage"]
    return reply | {"object": kind, "choices": choices}


def keep_latest(held: Json, fields: Json) -> None:
    """An empty value does not replace one that says something."""
    held.update((key, value) for key, value in fields.items() if value or key not in held)


def _join_fields(index: int, pieces: list[Json]) -> Json:
    choice: Json = {"index": index, "finish_reason": None}
    logprobs: Json = {}
    token_ids = []
    for piece in pieces:
        keep_latest(choice, {key: value for key, value in piece.items() if key not in ("delta", "text", "index")})
        if isinstance(piece.get("token_ids"), list):
            token_ids += piece["token_ids"]
        for key, value in obj(piece.get("logprobs")).items():
            if isinstance(value, list) and isinstance(logprobs.get(key), list):
                logprobs[key] += value
            else:
                keep_latest(logprobs, {key: value})
    return choice | ({"logprobs": logprobs} if logprobs else {}) | ({"token_ids": token_ids} if token_ids else {})
