"""Join completion chunks into the reply that would have come unstreamed."""

from collections.abc import Iterable

from wholestream._apis.choices.native import join_chunks
from wholestream._model.json import Json, string


def reply_of(events: Iterable[Json]) -> Json:
    return join_chunks(
        events, "text_completion", lambda pieces: {"text": "".join(string(p.get("text")) for p in pieces)}
    )
