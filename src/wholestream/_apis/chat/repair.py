"""Repair a chat stream. After this, every choice has an `index` and a `delta`, and every piece of a call an `index`."""

from functools import partial

from wholestream._apis.calls import HalfCall
from wholestream._apis.chat import slots
from wholestream._apis.chat.chunk_shape import ChunkShape
from wholestream._apis.chat.chunks import CHUNK
from wholestream._apis.chat.field_types import check_delta, has_only_text
from wholestream._apis.chat.parse_error import DeliveredPrefixes
from wholestream._apis.chat.shortcuts import run_of, skim
from wholestream._apis.chat.tool_calls import CallRules
from wholestream._apis.choices.chunks import Envelope
from wholestream._apis.choices.repair import Choices
from wholestream._apis.edit import Edit
from wholestream._apis.field_types import object_in
from wholestream._apis.rules import Rules
from wholestream._model.json import Json, obj, string
from wholestream._model.options import Options
from wholestream._model.repairs import Fault
from wholestream._model.request import Request


class ChatRules(Rules):
    """Takes each choice of a chunk through the rules for its delta, its calls and its text."""

    def __init__(self, options: Options, request: Request) -> None:
        fix = options["fix"]
        self._envelope = Envelope("delta")
        self._choices = Choices(options, request, self._envelope, slots.of_choice)
        self.channels = self._choices.channels
        self._calls = CallRules(self.channels, self._envelope, fixes="tool_calls" in fix)
        self._streaming: set[int] = set()  # the choices that have sent text in a `delta`
        self._prefixes = DeliveredPrefixes() if "parse_error" in fix else None
        self._shape = ChunkShape(self._envelope) if "chunk_shape" in fix else None
        self._may_skim = not (fix or options["token_bytes"])

    def repair(self, edit: Edit) -> None:
        for position, choice in enumerate(self._choices.of(edit)):
            index = self._choices.index_of(edit, choice, position)
            self._repair_choice(edit, choice, index)
        self._choices.note_usage(edit.event)
        if self._shape:
            self._shape.repair(edit)

    def repair_reply(self, edit: Edit) -> None:
        self._choices.repair_reply(edit)

    def has_ended(self) -> bool:
        return self._choices.have_ended()

    def owes_answer(self) -> bool:
        return self._choices.owes_answer()

    def half_call(self) -> HalfCall | None:
        return self._calls.half_call(self._choices.reasons)

    def awaits_usage(self) -> bool:
        return self._choices.awaits_usage()

    def holds_text(self) -> bool:
        return self._choices.hold_text()

    def release_all(self, edit: Edit) -> None:
        self._choices.release_all(edit)

    def lack_at_done(self) -> str | None:
        """What the stream lacks if `[DONE]` comes now.

        A proxy may add `[DONE]` to a stream that was cut, as in the case `protocol/end-done-inside-call`. Half of a
        call's arguments is the one proof of that.
        """
        if self._calls.stop_midway(finished=self._choices.reasons):
            return "inside a tool call's arguments"
        return self._choices.lack_at_done()

    def faults_of_reply(self) -> list[Fault]:
        """The broken calls. They are judged only now, since more of one may follow the finish reason."""
        faults = []
        for choice in self._choices.begun:
            faults += self._calls.faults_of(choice, self._choices.reasons.get(choice, ""))
        return faults

    def rest_of_reply(self, message: str) -> list[Json]:
        begun = self._choices.begun
        if not self._prefixes or not begun <= {0}:  # the error quotes only one choice
            return []
        delta = self._prefixes.rest(message)
        if delta is None:
            return []
        if not begun:
            delta = {"role": "assistant", **delta}
        self._envelope.fields.setdefault("object", CHUNK)
        return [self._envelope.chunk(0, delta), self._envelope.chunk(0, {}, "stop")]

    def _repair_choice(self, edit: Edit, choice: Json, index: int) -> None:
        if choice.get("index") is not index:
            edit.supply(choice, "index", index)  # the SDK's helper uses it as an index into a list
        delta = choice.get("delta")
        if type(delta) is not dict:
            delta = self._supply_delta(edit, choice, index)

        if string(delta.get("content")).strip():
            self._calls.move_on(index)
        has_more = not has_only_text(delta)
        if has_more:
            check_delta(edit, delta)
        # `streams` says that the delta has a piece of some text or of a call, and `speaks` that it has any output.
        streams = bool(delta.get("content") or delta.get("reasoning_content") or delta.get("reasoning"))
        speaks = streams
        if has_more:
            if not streams:
                streams = bool(delta.get("tool_calls")) or slots.has_text(delta)
            speaks = streams or any(map(delta.get, ("function_call", "audio", "images")))
            self._calls.repair(edit, delta, index)
        if streams:
            self._streaming.add(index)
        if self._prefixes:
            self._prefixes.add(delta)

        is_plain = self._choices.advance(edit, choice, index, speaks=speaks)
        if has_more:
            self._calls.keep_arguments(delta, index)
        if choice.get("finish_reason"):
            self._calls.finish(edit, choice, index)
        if is_plain and not self._prefixes:
            edit.run = run_of(choice, self._calls)
        if self._may_skim:
            # After a second choice, or a text that is not plain, the next chunks will fit no template either.
            defies_templates = index > 0 or (streams and not is_plain)
            if defies_templates:
                self.skimmer = partial(skim, self._choices, self._streaming)
                self._may_skim = False

    def _supply_delta(self, edit: Edit, choice: Json, index: int) -> Json:
        """Give a choice the delta that it lacks, since an app's `choice.delta.content` would crash.

        Azure's filter results have none. A server that ignores `stream` sends a `message` in its place. But a `message`
        that follows deltas only sums them up, and is not read.
        """
        if delta := object_in(edit, choice, "delta"):
            return delta
        if index not in self._streaming and object_in(edit, choice, "message"):
            edit.note("body_mode")
            edit.set(choice, "delta", choice.pop("message"))
        else:
            edit.supply(choice, "delta", {})
        return obj(choice["delta"])
