"""`leaked_calls` and `leaked_call`: look for a tool call that the model has written as text.

- Events keep their order. One waits while any of its text could be markup, and so do those after it.
- The verdict comes when the reply is whole. Unless the markup becomes calls, each event goes out as it came.
"""

from collections import deque
from collections.abc import Sequence
from typing import NamedTuple

from wholestream._engine import errors
from wholestream._engine.detect import Brief
from wholestream._engine.failure import Stop
from wholestream._engine.output import Output
from wholestream._engine.repairer import Repairer
from wholestream._engine.stages.leaked_calls import with_calls
from wholestream._engine.translator import DeltaMaker, maker_after
from wholestream._markup.choice import ChoiceFinder
from wholestream._markup.finder import Finder
from wholestream._markup.offer import Offer
from wholestream._model.deltas import CallNote, Delta, Usage
from wholestream._model.events import Event, Events, MoreText, is_of_reply
from wholestream._model.repairs import repair_of

_CURED = (("empty_reply", None), ("broken_call", None))


class _Unsettled(NamedTuple):
    """An event, and how far each finder must have settled before it can go."""

    event: Event | MoreText
    ends: list[tuple[Finder, int]]


class LeakStage:
    """Gives each choice's deltas to a `ChoiceFinder`, and holds the events back for as long as that asks."""

    def __init__(self, brief: Brief, repairer: Repairer, output: Output) -> None:
        options = brief.options
        self._fixes = "leaked_calls" in options["fix"]
        self._rejects = "leaked_call" in options["reject"]
        self._limit = options["max_event_bytes"]
        self._repairer = repairer
        self._output = output
        self._offer = Offer(brief.request)
        self._make_delta: DeltaMaker | None = None  # for `MoreText`
        self._choices: dict[int, ChoiceFinder] = {}
        self._flowing: Finder | None = None  # that which `MoreText` goes to, if nothing waits
        self._waiting: deque[_Unsettled] = deque()
        self._opening: Events = []  # an event that goes out only with the next one of the reply, and those between
        self._held_bytes = 0
        self._is_judged = False

    def lets_by(self, more: MoreText) -> bool:
        return self._flowing is not None and self._flowing.passes(more.text)

    def push(self, events: Events, *, is_whole: bool) -> tuple[Events, Stop | None]:
        if self._is_judged:
            return events, None
        out: Events = []
        for position, event in enumerate(events):
            if type(event) is MoreText and self.lets_by(event):
                out.append(event)
            elif type(event) is Event and event.kind == "done":
                return self._judge(out, events[position:])
            else:
                self._take(event)
                self._release_settled(out)
        if is_whole:
            return self._judge(out, [])
        return out, None

    def release(self) -> Events:
        held = self._opening + [event for event, _ in self._waiting]
        self._opening = []
        self._waiting = deque()
        self._held_bytes = 0
        return held

    def _take(self, event: Event | MoreText) -> None:
        ends = []
        if is_of_reply(event):
            self._flowing = None
        for delta in self._deltas_of(event):
            if isinstance(delta, CallNote | Usage):
                continue
            if finder := self._choice(delta.choice).add(delta):
                ends.append((finder, finder.length))
                self._flowing = self._choices[delta.choice].flowing(finder)
        self._waiting.append(_Unsettled(event, ends))
        self._held_bytes += event.size

    def _deltas_of(self, event: Event | MoreText) -> Sequence[Delta | CallNote]:
        if type(event) is MoreText:
            return [self._make_delta(event.text)] if self._make_delta else []
        if event.kind == "event":
            self._make_delta = maker_after(event.deltas)
        return event.deltas

    def _choice(self, index: int) -> ChoiceFinder:
        if index not in self._choices:
            self._choices[index] = ChoiceFinder(self._new_finder)
        return self._choices[index]

    def _new_finder(self) -> Finder:
        return Finder(self._offer, self._limit, makes_calls=self._makes_calls, holds_all=self._rejects)

    @property
    def _makes_calls(self) -> bool:
        return self._fixes and self._repairer.api.call_writer is not None and self._offer.has_tools

    def _release_settled(self, out: Events) -> None:
        while self._waiting:
            event, ends = self._waiting[0]
            is_full = self._held_bytes > self._limit
            for finder, end in ends:
                if finder.settled >= end:
                    continue
                if not is_full:
                    self._flowing = None
                    return
                finder.let_go()
            self._waiting.popleft()
            self._pass(event, out, may_wait=not is_full)

    def _pass(self, event: Event | MoreText, out: Events, *, may_wait: bool) -> None:
        """The start of a text block waits for its text, since a block that is all markup must not go out."""
        if self._opening and may_wait and not is_of_reply(event):
            self._opening.append(event)
            return
        going = self._opening
        self._opening = []
        if may_wait and self._opens_text(event):
            self._opening.append(event)
        else:
            going.append(event)
        self._held_bytes -= sum(other.size for other in going)
        out += going

    def _opens_text(self, event: Event | MoreText) -> bool:
        writer = self._repairer.api.call_writer
        if writer and type(event) is Event and event.kind == "event":
            return writer.opens_text(event.value) and self._makes_calls
        return False

    def _judge(self, out: Events, ending: Events) -> tuple[Events, Stop | None]:
        """The `ending` is `[DONE]` and what follows it. A reader stops there, so the verdict must come first."""
        self._is_judged = True
        self._flowing = None
        held = self.release()
        kinds: list[str] = []
        for index, choice in self._choices.items():
            if leak := choice.finish():
                replaced = with_calls(held, index, leak, self._repairer, self._offer)
                kinds.append("leaked_calls" if replaced else "leaked_call")
                held = replaced or held
        if "leaked_calls" in kinds:
            _forget_cured(held + ending)
        # The output has also counted what came after `[DONE]` in the same read.
        after_done = [event for event in ending[1:] if type(event) is Event and event.data]
        number = self._output.number - len(after_done)
        if kinds:
            self._output.has_faults = True
            repairs = [repair_of((kind, None), number) for kind in dict.fromkeys(kinds)]
            held.append(Event("filler", b"", repairs=repairs))
        if self._rejects and "leaked_call" in kinds:
            return out, Stop(errors.rejected("leaked_call"), number=number, last_events=held)
        return out + held + ending, None


def _forget_cured(events: Events) -> None:
    """The rules have judged the reply as it came: it may have had no answer, or announced a call and sent none."""
    for event in events:
        if type(event) is Event:
            event.repairs = [repair for repair in event.repairs if (repair.kind, repair.channel) not in _CURED]
