"""What chat and legacy completions share: chunks of `choices`, each of which ends with a finish reason."""

from abc import abstractmethod
from collections.abc import Iterator
from contextlib import suppress
from typing import Any

from wholestream._apis.base import Api, envelope, is_index, obj, objects, string, usage_of
from wholestream._channels import MAX_CHANNELS, Json, Piece, Slot
from wholestream._model.deltas import Delta, Finish, Usage, VendorField
from wholestream._model.errors import MalformedError
from wholestream._sse.payload import write
from wholestream._text.carry import REPLACEMENT
from wholestream._text.evidence import Evidence
from wholestream._text.printable import quote


class ChoicesApi(Api):
    ending = "[DONE] or a finish reason"
    ends_with_done = True

    def __init__(self, *args: Any) -> None:
        super().__init__(*args)
        self.envelope: Json = {}
        self.flowing: set[int] = set()  # choices whose text has begun; only they take the fast path
        self.seen: set[int] = set()
        self._finished: set[int] = set()
        self._told: dict[int, int] = {}  # the hash of each choice's last `Finish`, which some servers repeat
        self._evidence: dict[int, tuple[Evidence, list[Slot]]] = {}  # with the slots whose U+FFFD it withholds

    @abstractmethod
    def slots(self, choice: Json, index: int) -> Iterator[Slot]:
        """Where a choice holds text."""

    @abstractmethod
    def read_choice(self, choice: Json, index: int) -> Iterator[Delta | VendorField]: ...

    @abstractmethod
    def chunk(self, index: int, content: Json) -> Json:
        """A chunk of our own, around what `Slot.wrap` builds."""

    def prepare(self, choice: Json, index: int) -> None:
        """Supply the fields that a choice lacks."""

    def owns(self, event: Json) -> bool:
        return "choices" in event or bool(event.get("usage"))

    def mend(self, event: Json) -> None:
        if event.get("id") not in ("", self.envelope.get("id")) or not self.envelope:
            self.envelope = envelope(event, "id", "object", "created", "model")
        choices = event.get("choices")
        for value in choices if isinstance(choices, list) else [choices]:
            if not isinstance(choices, list) or not isinstance(value, dict):
                refuse_text(value, "choices")
        self.supply(event, "choices", objects(choices))
        for index, choice in _indexed(event):
            self.seen.add(index)
            self.prepare(choice, index)
            self._mend_choice(choice, index, last=bool(string(choice.get("finish_reason")) or _failure_of(choice)))
        self.ended = bool(self.seen) and len(self._finished) == len(self.seen)

    def mend_reply(self, reply: Json) -> None:
        for index, choice in _indexed(reply):
            self._mend_choice(choice, index, last=True)

    def _mend_choice(self, choice: Json, index: int, *, last: bool) -> None:
        slots = [slot for slot in self.slots(choice, index) if slot.holder[slot.key]]
        self._recover(choice, index, slots, last=last)
        for slot in slots:
            self.channels.mend(slot)
        if last:
            self._finished.add(index)
            self.channels.close(index, ending=slots)
        if index in self._evidence:
            self.flowing.discard(index)
        elif slots:
            self.flowing.add(index)

    def _recover(self, choice: Json, index: int, slots: list[Slot], *, last: bool) -> None:
        tokens = self._tokens(choice) if choice.get("logprobs") or choice.get("token_ids") else []
        if not tokens and index not in self._evidence:
            return
        evidence, owed = self._evidence.pop(index, (Evidence(), []))
        texts = [slot.holder[slot.key] for slot in slots]
        text = next((text for text in texts if REPLACEMENT in text), texts[0] if texts else "")
        targets = [slot for slot in slots if slot.holder[slot.key] == text]  # several, if reasoning has two names

        earlier, text, recovered = evidence.weigh(text, tokens)
        if last:
            withheld = evidence.give_up()
            earlier, text = (earlier, text + withheld) if targets else (earlier + withheld, text)
        if recovered:
            self.reporter.note("recovered_character", (targets or owed)[0].name)
        for slot in owed if earlier else ():
            self.channels.release(slot, earlier)
        for slot in targets:
            self.channels.rewrite(slot.holder, slot.key, text)
        if evidence.pending:
            self._evidence[index] = evidence, [slot._replace(holder={}) for slot in targets] or owed

    def _tokens(self, choice: Json) -> list[bytes]:
        """The bytes of a choice's tokens, or none if any is unknown."""
        ids, token_bytes = choice.get("token_ids"), self.settings["token_bytes"]
        if token_bytes and isinstance(ids, list) and ids and all(map(is_index, ids)):
            with suppress(LookupError, ValueError):
                return [token_bytes(token) or b"" for token in ids]
        logprobs = obj(choice.get("logprobs"))
        listed = [entry.get("bytes") for entry in objects(logprobs.get("content") or logprobs.get("refusal"))]
        with suppress(TypeError, ValueError):
            return [bytes(iter(token)) for token in listed]  # type: ignore[arg-type]
        return []

    def give_up(self) -> None:
        while self._evidence:
            evidence, owed = self._evidence.popitem()[1]
            for slot in owed:
                self.channels.release(slot, evidence.withheld)
        super().give_up()

    def carriers(self, pieces: list[Piece]) -> Iterator[Json]:
        """Neighbours share a chunk, so that reasoning under both names still counts once."""
        content: Json = {}
        index = 0
        for slot, text in pieces:
            more = slot.wrap(text)
            if content and (slot.group != index or content.keys() & more.keys()):
                yield self.chunk(index, content)
                content = {}
            content, index = content | more, slot.group
        if content:
            yield self.chunk(index, content)

    def failure(self, event: Json) -> Any:
        return next(filter(None, map(_failure_of, event["choices"])), None)

    def is_idle(self, event: Json) -> bool:
        return not event.get("usage") and not any(
            choice.get("finish_reason")
            or choice.get("text")
            or any(value for key, value in obj(choice.get("delta")).items() if key != "role")
            for choice in event["choices"]
        )

    def read(self, event: Json) -> Iterator[Delta | VendorField]:
        for index, choice in _indexed(event):
            yield from self.read_choice(choice, index)
            if (reason := string(choice.get("finish_reason"))) and self._told.get(index) != hash(reason):
                self._told[index] = hash(reason)
                yield Finish(reason, index)
        if usage := obj(event.get("usage")):
            yield read_usage(usage)


def read_usage(raw: Json) -> Usage:
    return usage_of(raw, "prompt_tokens", "completion_tokens")


def refuse_text(value: Any, field: str) -> None:
    """A value of the wrong type counts as missing, unless dropping it could lose text."""
    if value and not isinstance(value, int | float):
        raise MalformedError(f"an event cannot be read: its {field} field holds {quote(write(value))}")


def _failure_of(choice: Json) -> Any:
    if choice.get("finish_reason") == "error" or obj(choice.get("error")).get("message"):
        return choice.get("error") or "the finish reason is 'error'"
    return None


def _indexed(event: Json) -> Iterator[tuple[int, Json]]:
    for position, choice in enumerate(objects(event.get("choices"))):
        index = choice["index"] if is_index(choice.get("index")) else position
        if index >= MAX_CHANNELS:
            raise MalformedError(f"the stream has more than {MAX_CHANNELS} choices, which is wholestream's limit")
        yield index, choice
