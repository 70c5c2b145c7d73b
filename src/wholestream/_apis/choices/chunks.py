"""Read the outside of a chunk of `choices`, and build chunks of our own that look like the server's."""

from wholestream._apis.edit import Piece
from wholestream._apis.failures import as_error, gave_up
from wholestream._model import finish_reasons
from wholestream._model.json import Json, copy_fields, is_index, obj, objects
from wholestream._model.limits import MOST_OF_A_KIND, too_many
from wholestream._model.reply import StreamError

ENDING = "[DONE] or a finish reason"
ENVELOPE_FIELDS = ("id", "object", "created", "model")


def is_event(event: Json) -> bool:
    return "choices" in event or bool(event.get("usage")) or "x_groq" in event


def is_idle(event: Json) -> bool:
    if event.get("usage"):
        return False
    for choice in objects(event.get("choices")):
        if choice.get("finish_reason") or choice.get("text"):
            return False
        for key, value in obj(choice.get("delta")).items():
            if value and key != "role":
                return False
    return True


def usage_in(chunk: Json) -> Json:
    """A chunk's usage. Groq has it in a field of its own, and Moonshot in the choice."""
    if usage := chunk.get("usage"):
        return obj(usage)
    if usage := obj(chunk.get("x_groq")).get("usage"):
        return obj(usage)
    for choice in chunk.get("choices", ()):
        if usage := choice.get("usage"):
            return obj(usage)
    return {}


def index_of(choice: Json, position: int) -> int:
    """A choice's own index, or if it has none, its position in the chunk."""
    index = choice.get("index")
    if type(index) is int and 0 <= index < MOST_OF_A_KIND:
        return index
    if is_index(index) or position >= MOST_OF_A_KIND:
        raise too_many("choices")
    return position


def failure_of(choice: Json) -> StreamError | None:
    """The error, if a choice says that the reply failed."""
    reason = choice.get("finish_reason")
    error = choice.get("error")
    has_failed = reason in finish_reasons.FAILURES or obj(error).get("message")
    if not has_failed:
        return None
    if error:
        return as_error(error)
    return gave_up("finish reason", str(reason))


class Envelope:
    """Holds the fields that every chunk of a stream repeats, and puts them around content of our own."""

    def __init__(self, content_key: str | None) -> None:
        """`content_key` is the field under which a choice has its content, if it has such a field."""
        self._example: Json = {}  # the chunk that ours are like
        self._fields: Json | None = None  # copied only when they are needed, which in most streams is never
        self._content_key = content_key

    @property
    def fields(self) -> Json:
        if self._fields is None:
            self._fields = copy_fields(self._example, *ENVELOPE_FIELDS)
        return self._fields

    def follow(self, chunk: Json) -> None:
        """Take a chunk as the example if it has a new id. The empty id of Azure's filter results does not count."""
        has_new_id = chunk.get("id") not in ("", self._example.get("id"))
        if has_new_id or not self._example:
            self._example = chunk
            self._fields = None

    def chunk(self, index: int, content: Json, finish_reason: str | None = None) -> Json:
        if self._content_key:
            content = {self._content_key: content}
        return {**self.fields, "choices": [{"index": index, **content, "finish_reason": finish_reason}]}

    def chunks_for(self, pieces: list[Piece]) -> list[Json]:
        """The chunks that deliver some text. Neighbours share one, so that reasoning under two names counts once."""
        contents: list[tuple[int, Json]] = []
        for slot, text in pieces:
            content = slot.wrap(text)
            if contents:
                index, previous = contents[-1]
                if index == slot.group and previous.keys().isdisjoint(content):
                    previous.update(content)
                    continue
            contents.append((slot.group, content))
        return [self.chunk(index, content) for index, content in contents]
