"""Repair one stream's events, by its API's rules. What a call has done is returned as an `Edit`.

- An event is changed in place.
- A rule refuses an event by raising `MalformedError`. That never leaves here: it becomes the edit's `refusal`.
"""

from abc import ABC, abstractmethod
from collections.abc import Callable

from wholestream._apis.calls import HalfCall
from wholestream._apis.channels import Channels
from wholestream._apis.edit import Edit, Piece
from wholestream._model.errors import MalformedError
from wholestream._model.json import Json
from wholestream._model.payload import Payload
from wholestream._model.repairs import Fault
from wholestream._text.carry import REPLACEMENT


class Rules(ABC):
    """The interface to one API's protocol state and the rules over it. Its defaults do nothing special."""

    channels: Channels
    # Whether some data is an event that no rule would change or learn from. It is told if the answer has begun.
    skimmer: Callable[[bytes, bool], bool] | None = None

    @abstractmethod
    def repair(self, edit: Edit) -> None:
        """Repair an event of the API, or a vendor's side event."""

    @abstractmethod
    def repair_reply(self, edit: Edit) -> None:
        """Repair the texts of an unstreamed reply."""

    @abstractmethod
    def has_ended(self) -> bool:
        """Whether the reply is whole, so that the stream may stop here."""

    @abstractmethod
    def owes_answer(self) -> bool:
        """Of a reply that has ended: whether it should have an answer, since nothing such as a limit excuses that."""

    def half_call(self) -> HalfCall | None:
        """The call inside which the reply has ended, if it were to end here."""
        return None

    def had_final_event(self) -> bool:
        """Whether an event has said that nothing more will come. A finish reason does not: usage may follow."""
        return False

    def has_opened(self) -> bool:
        """Whether the API's opening event has gone out."""
        return True

    def holds_text(self) -> bool:
        return self.channels.hold_text

    def release_all(self, edit: Edit) -> None:
        """No more text will come."""
        self.channels.close_all(edit)

    def lack_at_done(self) -> str | None:
        """Why `[DONE]` cannot end the reply here, if it cannot. Flush first."""
        return None

    def faults_of_reply(self) -> list[Fault]:
        """What only the whole reply shows, once it has ended normally. An API with a final event checks there."""
        return []

    def awaits_usage(self) -> bool:
        """Of a reply that has ended: whether the request asked for usage, which has not come yet."""
        return False

    def hear(self, heartbeat: Json) -> None:  # noqa: B027 - it is optional
        """A heartbeat has come as JSON. It is not repaired, but it may take a sequence number."""

    def rest_of_reply(self, message: str) -> list[Json]:
        """The events that complete the reply, if the message of a server's error holds them."""
        return []


class Repairer:
    """Does what is the same for every API, around its `rules`."""

    def __init__(self, rules: Rules) -> None:
        self.rules = rules
        self._reported_rules: set[str] = set()

    def repair(self, event: Json, read: Payload) -> Edit:
        """`read` is the payload that the event came from."""
        edit = Edit(event, read.suspect, read.leading_half, read.size, self._reported_rules)
        try:
            self.rules.repair(edit)
            if edit.failure:
                self.rules.release_all(edit)
        except MalformedError as error:
            edit.refusal = error.with_traceback(None)
        if edit.released:
            self.rules.channels.deliver(edit)
        return edit

    def repair_reply(self, reply: Json) -> Edit:
        edit = Edit(reply, suspect=True)
        try:
            self.rules.repair_reply(edit)
        except MalformedError as error:
            edit.refusal = error
        return edit

    def flush(self) -> Edit:
        """No more text will come. The edit has no event; its `before` carries all that was held."""
        edit = Edit({})
        self.rules.release_all(edit)
        self.rules.channels.deliver(edit)
        return edit

    def flush_before_error(self, unsent: Edit | None, *, strict: bool) -> Edit:
        """As `flush`, but it also saves the good text of an edit that could not go out."""
        edit = Edit({}, released=[*unsent.released, *unsent.written] if unsent else [])
        try:
            self.rules.release_all(edit)
        except MalformedError:  # a limit was passed, which is what the error will say
            return edit
        pieces = _one_for_each_channel(edit.released)
        if strict:
            pieces = [Piece(slot, text.partition(REPLACEMENT)[0]) for slot, text in pieces]
        edit.before = self.rules.channels.events_for([piece for piece in pieces if piece.text])
        return edit


def _one_for_each_channel(pieces: list[Piece]) -> list[Piece]:
    by_channel: dict[str, list[Piece]] = {}
    for piece in pieces:
        by_channel.setdefault(piece.slot.name, []).append(piece)
    return [Piece(same[0].slot, "".join(piece.text for piece in same)) for same in by_channel.values()]
