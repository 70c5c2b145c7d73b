"""Repair chunks of `choices`."""

from abc import abstractmethod
from collections.abc import Iterable

from wholestream._apis.api import Repairer
from wholestream._apis.choices.events import failure_of, index_of, refuse_text
from wholestream._apis.choices.recovery import Recovery
from wholestream._apis.edit import Edit, Piece, Run, Slot
from wholestream._model.json import Json, copy_fields, objects, string
from wholestream._model.options import Options


class ChoicesRepairer(Repairer):
    """Follows which choices have begun and finished. A subclass knows what is inside a choice."""

    def __init__(self, options: Options) -> None:
        super().__init__(options)
        self._recovery = Recovery(self._channels, options["token_bytes"])
        self._envelope: Json = {}  # the fields that a chunk of our own copies from the server's
        self._begun: set[int] = set()
        self._reasons: dict[int, str] = {}  # of the choices that have finished
        self._has_reply = False

    @abstractmethod
    def _slots(self, choice: Json, index: int) -> Iterable[Slot]:
        """Where a choice holds text."""

    @abstractmethod
    def _run_of(self, choice: Json) -> Run | None:
        """A `Run`, if the choice holds one piece of text and nothing else that matters."""

    @abstractmethod
    def _chunk(self, index: int, content: Json) -> Json:
        """A chunk of our own, around what `Slot.wrap` builds."""

    @abstractmethod
    def _repair_fields(self, edit: Edit, choice: Json, index: int) -> bool:
        """Supply what a choice lacks, before its text is looked at. Returns whether it holds any of the reply."""

    def _keep_text(self, choice: Json, index: int) -> None:
        """Keep what a check will need of a choice's repaired text."""

    def _stops_inside_call(self) -> bool:
        return False

    def lack_at_done(self) -> str | None:
        if not self._has_reply:
            return "before any reply"
        return "inside a tool call's arguments" if self._stops_inside_call() else None

    def _repair(self, edit: Edit) -> None:
        event = edit.event
        if not self._envelope or event.get("id") not in ("", self._envelope.get("id")):
            self._envelope = copy_fields(event, "id", "object", "created", "model")
        choices = event.get("choices")
        if not (type(choices) is list and len(choices) == 1 and type(choices[0]) is dict):
            choices = _choices_of(edit)
        for position, choice in enumerate(choices):
            index = choice.get("index")
            if type(index) is not int or index not in self._begun:
                index = self._begin_choice(edit, choice, position)
            speaks = self._repair_fields(edit, choice, index)
            last = self._note_finish(edit, choice, index) if choice.get("finish_reason") or "error" in choice else False
            if speaks and not last:
                self._has_reply = True
                if self._reasons.pop(index, None) is not None:  # text after a finish reason opens the choice again
                    self.ended = False
            if edit.suspect or self._channels.busy or self._recovery.applies_to(choice, index):
                self._repair_text(edit, choice, index, last=last)
                self._deliver_released(edit)
            elif speaks and not (last or event.get("usage") or event.get("x_groq")) and len(choices) == 1:
                edit.run = self._run_of(choice)
            if self._kept:
                self._keep_text(choice, index)

    def _begin_choice(self, edit: Edit, choice: Json, position: int) -> int:
        """A choice is new, or does not say which it is. Returns its index."""
        index = index_of(choice, position)
        self._begun.add(index)
        self.ended = len(self._reasons) == len(self._begun)
        return index

    def _note_finish(self, edit: Edit, choice: Json, index: int) -> bool:
        """Returns whether the choice has indeed ended."""
        failure, reason = failure_of(choice), string(choice.get("finish_reason"))
        if not (failure or reason):
            return False
        edit.failure = edit.failure or failure
        self._reasons[index] = reason[:100]
        self._has_reply, self.ended = True, len(self._reasons) == len(self._begun)
        return True

    def _repair_reply(self, edit: Edit, reply: Json) -> None:
        for position, choice in enumerate(objects(reply.get("choices"))):
            self._repair_text(edit, choice, index_of(choice, position), last=True)

    def _repair_text(self, edit: Edit, choice: Json, index: int, *, last: bool) -> None:
        slots = [slot for slot in self._slots(choice, index) if slot.holder[slot.key]]
        if self._recovery.applies_to(choice, index):
            self._recovery.recover(edit, choice, index, slots, last=last)
        if not (edit.suspect or edit.changed or edit.released or self._channels.busy):
            return
        for slot in slots:
            self._channels.repair(edit, slot)
        if last:
            self._channels.close(edit, index, ending=slots)

    def _release_all(self, edit: Edit) -> None:
        self._recovery.release_all(edit)
        super()._release_all(edit)

    def _events_for(self, pieces: list[Piece]) -> list[Json]:
        """Neighbours share a chunk, so that reasoning under both of its names still counts once."""
        contents: list[tuple[int, Json]] = []
        for slot, text in pieces:
            content = slot.wrap(text)
            index, previous = contents[-1] if contents else (-1, {})
            if index == slot.group and not previous.keys() & content.keys():
                previous.update(content)
            else:
                contents.append((slot.group, content))
        return [self._chunk(index, content) for index, content in contents]


def _choices_of(edit: Edit) -> list[Json]:
    """The chunk's choices, after making sure that they are a list of objects."""
    sent = edit.event.get("choices")
    if sent == []:  # as in a chunk that only has the usage
        return []
    choices = objects(sent)
    if choices != sent:
        for value in sent if isinstance(sent, list) else [sent]:
            if not isinstance(sent, list) or not isinstance(value, dict):
                refuse_text(value, "choices")
        edit.supply(edit.event, "choices", choices)
    return choices
