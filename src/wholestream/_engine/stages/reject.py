"""The option `reject`: fail a reply that is whole but useless.

Events that would leave `resume` no way to try again wait for the verdict. Those are the ones that end the reply, and
for `empty_reply` the ones that come before it has said anything.
"""

from collections import defaultdict
from collections.abc import Hashable

from wholestream._engine import errors
from wholestream._engine.answer import AnswerWatch
from wholestream._engine.failure import Stop
from wholestream._engine.output import Output
from wholestream._engine.translator import parts_of
from wholestream._model.deltas import ReasoningDelta, RefusalDelta, TextDelta, ToolCallDelta
from wholestream._model.events import Event, Events, MoreText
from wholestream._model.options import Options
from wholestream._model.repairs import Repair, repair_of
from wholestream._text.loops import Loops


class RejectStage:
    """Most kinds are found by the rules, and come as an event's repairs. Only a loop is looked for here."""

    def __init__(self, options: Options, answer: AnswerWatch, output: Output) -> None:
        self._kinds = options["reject"]
        self._limit = options["max_event_bytes"]
        self._answer = answer
        self._output = output
        self._loops = _ChannelLoops() if "loop" in self._kinds else None
        self._may_be_empty = "empty_reply" in self._kinds
        self._is_ending = False
        self._held: Events = []
        self._held_bytes = 0

    def lets_by(self, more: MoreText) -> bool:
        if self._held:
            return False
        return self._loops is None or self._loops.are_far_from(more.text)

    def push(self, events: Events, *, is_whole: bool) -> tuple[Events, Stop | None]:
        out: Events = []
        for position, event in enumerate(events):
            if self._loops and self._loops.are_in(event):
                return out, self._reject_loop(event, later=events[position + 1 :])
            if type(event) is Event:
                for repair in event.repairs:
                    if repair.kind in self._kinds:
                        return out, self._reject(event, repair)
                if self._must_wait(event):
                    self._held.append(event)
                    self._held_bytes += event.size
                    continue
            if self._held:
                out += self.release()
            out.append(event)
        if is_whole:
            out += self.release()
        return out, None

    def release(self) -> Events:
        held = self._held
        self._held = []
        self._held_bytes = 0
        self._is_ending = False
        return held

    def _must_wait(self, event: Event) -> bool:
        if event.kind == "unread" or self._held_bytes > self._limit:
            return False
        if event.kind != "event":
            return bool(self._held)
        parts = parts_of(event)
        speaks = any(part.is_streamed and part.text.strip() for part in parts)
        if speaks or self._answer.has_begun:
            self._may_be_empty = False
        if any(part.kind == "finish" for part in parts):
            self._is_ending = True
        elif speaks:
            self._is_ending = False
        return self._may_be_empty or self._is_ending

    def _reject(self, event: Event, repair: Repair) -> Stop:
        if event.kind != "event":  # the SDK would stop at `[DONE]`, and never see the error
            event = Event("filler", b"", repairs=event.repairs)
        return Stop(errors.rejected(repair.kind), number=repair.event, last_events=[*self.release(), event])

    def _reject_loop(self, event: Event | MoreText, later: Events) -> Stop:
        """The output has already counted the `later` events of the same read."""
        counted = [other for other in later if type(other) is MoreText or other.data]
        repair = repair_of(("loop", None), self._output.number - len(counted))
        self._held.append(event)
        return self._reject(Event("filler", b"", repairs=[repair]), repair)


class _ChannelLoops:
    """Watches each channel's text apart."""

    def __init__(self) -> None:
        self._channels: defaultdict[Hashable, Loops] = defaultdict(Loops)
        self._latest: Loops | None = None  # that which `MoreText` goes to

    def are_far_from(self, text: str) -> bool:
        return self._latest is None or self._latest.collect(text)

    def are_in(self, event: Event | MoreText) -> bool:
        if type(event) is MoreText:
            return self._latest is not None and self._latest.add(event.text)
        if event.kind == "event":
            self._latest = None
        for delta in event.deltas:
            if isinstance(delta, TextDelta | ReasoningDelta | RefusalDelta):
                self._latest = self._channels[delta.choice, type(delta)]
                text = delta.text
            elif isinstance(delta, ToolCallDelta):
                self._latest = self._channels[delta.choice, delta.index]
                text = delta.arguments
            else:
                continue
            if self._latest.add(text):
                return True
        return False
