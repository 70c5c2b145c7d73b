"""Build chunks of our own that look like the server's."""

from wholestream._apis.edit import Piece
from wholestream._model.json import Json, copy_fields


class Envelope:
    """Holds the fields that every chunk of a stream repeats."""

    def __init__(self, content_key: str | None) -> None:
        """`content_key` is the field under which a choice has its content, if it has such a field."""
        self._model: Json = {}  # the chunk that ours are like
        self._fields: Json | None = None
        self._content_key = content_key

    @property
    def fields(self) -> Json:
        if self._fields is None:
            self._fields = copy_fields(self._model, "id", "object", "created", "model")
        return self._fields

    def follow(self, chunk: Json) -> None:
        """Azure's filter results come in chunks with an empty id, and those are no model for ours."""
        if chunk.get("id") not in ("", self._model.get("id")) or not self._model:
            self._model, self._fields = chunk, None

    def chunk(self, index: int, content: Json, finish_reason: str | None = None) -> Json:
        content = {self._content_key: content} if self._content_key else content
        return {**self.fields, "choices": [{"index": index, **content, "finish_reason": finish_reason}]}

    def chunks_for(self, pieces: list[Piece]) -> list[Json]:
        """Neighbours share a chunk, so that reasoning under both of its names still counts once."""
        contents: list[tuple[int, Json]] = []
        for slot, text in pieces:
            content = slot.wrap(text)
            index, previous = contents[-1] if contents else (-1, {})
            if index == slot.group and previous.keys().isdisjoint(content):
                previous.update(content)
            else:
                contents.append((slot.group, content))
        return [self.chunk(index, content) for index, content in contents]
