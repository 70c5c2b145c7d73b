"""The rules that chat and completions share: which choices have begun and finished, and their text."""

from collections.abc import Callable, Iterable

from wholestream._apis.channels import Channels
from wholestream._apis.choices.chunks import Envelope, failure_of, index_of, usage_in
from wholestream._apis.choices.recovery import CharacterRecovery
from wholestream._apis.edit import Edit, Slot
from wholestream._apis.failures import EMPTY, as_error
from wholestream._apis.field_types import objects_in
from wholestream._model import finish_reasons
from wholestream._model.json import Json, is_index, obj, objects, string
from wholestream._model.options import Options
from wholestream._model.request import Request


class Choices:
    """One stream's choices. For each chunk, call `of`, and then `index_of` and `advance` for each choice."""

    def __init__(
        self, options: Options, request: Request, envelope: Envelope, slots_of: Callable[[Json, int], Iterable[Slot]]
    ) -> None:
        """`slots_of` says where a choice with some index holds text."""
        self.channels = Channels(options, envelope.chunks_for)
        self.begun: set[int] = set()
        self.reasons: dict[int, str] = {}  # of the choices that have finished
        self._has_reply = False
        self._has_final_usage = False
        self._request = request
        self._has_several = False  # a chunk has held more than one choice
        self._envelope = envelope
        self._slots_of = slots_of
        self._recovery = CharacterRecovery(self.channels, options["token_bytes"])

    def have_ended(self) -> bool:
        return bool(self.reasons) and len(self.reasons) == len(self.begun)

    def owes_answer(self) -> bool:
        return self._has_reply and not any(map(finish_reasons.excuses_empty_reply, self.reasons.values()))

    def note_usage(self, chunk: Json) -> None:
        """Call this after each chunk. Usage before the end may be a running count, so only later usage is final."""
        if self.have_ended() and usage_in(chunk):
            self._has_final_usage = True

    def awaits_usage(self) -> bool:
        is_asked = obj(self._request.get("stream_options")).get("include_usage")
        is_asked_of_openrouter = obj(self._request.get("usage")).get("include")
        return bool(is_asked or is_asked_of_openrouter) and not self._has_final_usage

    def lack_at_done(self) -> str | None:
        """What the stream lacks if `[DONE]` comes now.

        A finish reason is not needed, as the case `endings/done-without-finish` shows. Some of a reply is.
        """
        if self._has_reply:
            return None
        return EMPTY

    def of(self, edit: Edit) -> list[Json]:
        """The chunk's choices, as a list of objects. An app's loop over them crashes on anything else."""
        self._envelope.follow(edit.event)
        if "x_groq" in edit.event:
            # Groq says here why it has stopped a stream early, and then says `stop`.
            error = obj(edit.event["x_groq"]).get("error")
            if error:
                edit.failure = as_error(error)
        sent = edit.event.get("choices")
        if type(sent) is list and len(sent) == 1 and type(sent[0]) is dict:
            return sent
        if not sent or sent == [None]:
            edit.supply(edit.event, "choices", [])
        choices = objects_in(edit, edit.event, "choices")
        if len(choices) > 1:
            self._has_several = True
        return choices

    def index_of(self, edit: Edit, choice: Json, position: int) -> int:
        """The index of a choice, which has now begun.

        A server may count its chunks in `index`, as in the case `replies/choice-index-is-not-a-choice`. The SDK's
        helper would then give only the first word as the reply.
        """
        index = choice.get("index")
        if type(index) is int and index in self.begun:
            return index
        is_past_first = is_index(index) and index > 0
        if is_past_first and not self._has_several and _asks_for_one(self._request):
            edit.put_right(choice, "index", 0)
        index = index_of(choice, position)
        self.begun.add(index)
        return index

    def advance(self, edit: Edit, choice: Json, index: int, *, speaks: bool) -> bool:
        """Follow a choice's finish, and repair its text. `speaks` says that it holds some of the reply.

        Returns whether the chunk only passes on what this choice says, so that it may begin a `Run`.
        """
        may_finish = choice.get("finish_reason") or "error" in choice
        last = False
        if may_finish:
            last = self._note_finish(edit, choice, index)
        if speaks and not last:
            self._has_reply = True
            # Text after a finish reason opens the choice again, so it may yet be cut. See the cases
            # `protocol/end-text-after-finish` and `protocol/end-early-finish-then-cut`.
            self.reasons.pop(index, None)
        if self.channels.must_see(edit) or self._recovery.applies_to(choice, index):
            self._repair_text(edit, choice, index, last=last)
            self.channels.deliver(edit)
            return False
        if last or not speaks:
            return False
        chunk = edit.event
        has_usage = chunk.get("usage") or chunk.get("x_groq") or choice.get("usage")
        return not has_usage and len(chunk["choices"]) == 1

    def let_by(self, index: int, text: str, tokens: list[bytes]) -> bool:
        """Take a sound text of a choice that has spoken before, if `advance` would only pass it on."""
        if index in self.reasons or self.channels.hold_text or index in self._recovery.waiting:
            return False
        if not tokens:
            return True
        return self._recovery.lets_by(index, text, tokens)

    def repair_reply(self, edit: Edit) -> None:
        for position, choice in enumerate(objects(edit.event.get("choices"))):
            self._repair_text(edit, choice, index_of(choice, position), last=True)

    def hold_text(self) -> bool:
        return self.channels.hold_text or bool(self._recovery.waiting)

    def release_all(self, edit: Edit) -> None:
        self._recovery.release_all(edit)
        self.channels.close_all(edit)

    def _note_finish(self, edit: Edit, choice: Json, index: int) -> bool:
        """Note a choice's finish reason or its failure, and return whether it has either."""
        failure = failure_of(choice)
        reason = string(choice.get("finish_reason"))
        if not (failure or reason):
            return False
        if not edit.failure:
            edit.failure = failure
        self.reasons[index] = reason[:100]
        self._has_reply = True
        return True

    def _repair_text(self, edit: Edit, choice: Json, index: int, *, last: bool) -> None:
        slots = [slot for slot in self._slots_of(choice, index) if slot.holder[slot.key]]
        if self._recovery.applies_to(choice, index):
            self._recovery.recover(edit, choice, index, slots, last=last)
        if not (edit.changed or edit.released or self.channels.must_see(edit)):
            return
        for slot in slots:
            self.channels.repair(edit, slot)
        if last:
            self.channels.close(edit, index, ending=slots)


def _asks_for_one(request: Request) -> bool:
    """Whether the request is known, and asks for one choice."""
    if not request or request.get("n") not in (None, 1):
        return False
    # A completions request gets a choice for each of its prompts, and a prompt may be a list of token ids.
    prompt = request.get("prompt")
    has_several_prompts = type(prompt) is list and len(prompt) > 1 and type(prompt[0]) is not int
    return not has_several_prompts
