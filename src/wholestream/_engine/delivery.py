"""The engine's last layer: take an event through the repairer to the output, and end the stream.

- Held text goes out before whatever ends the stream.
- An ending is first found, and then written. `resume` goes between the two.
"""

from collections.abc import Callable, Iterable

from msgspec.structs import replace

from wholestream._apis.api import Api
from wholestream._apis.edit import Edit
from wholestream._apis.repairer import Repairer
from wholestream._engine import endings
from wholestream._engine.classify import Item
from wholestream._engine.fast_path import Rewrite, Template, rewrite_of, template_of
from wholestream._engine.output import OWN_FRAME, ErrorStyle, Output, as_utf8, frame_for_sdk, new_data
from wholestream._engine.state import DETECTING, MOST_EARLY_EVENTS, PASSING, REPAIRING, STOPPED, Ending, State
from wholestream._model import payload
from wholestream._model.errors import StreamError, TruncatedError
from wholestream._model.events import Run
from wholestream._model.frame import Frame
from wholestream._model.json import Json, has_line_separator, write
from wholestream._model.options import Options
from wholestream._model.payload import Payload
from wholestream._model.report import Fault, Report, Reporter
from wholestream._model.request import Request
from wholestream._model.transcript import NativeForm


class Delivery:
    """Holds the stream's state, its API's repairer and the output."""

    uses_fast_path = True  # tests switch this off, to show that the fast path changes nothing

    def __init__(self, options: Options, reporter: Reporter, api: Api, state: State, errors: ErrorStyle) -> None:
        self.options = options
        self.state = state
        self.events = 0  # the number of the latest event
        self.defers: Callable[[StreamError], bool] | None = None  # says which failures `resume` may still cure
        self.deferred: Ending | None = None  # such a failure, which is not written yet

        self._reporter = reporter
        self._errors = errors
        self._escapes_separators = "line_separators" in options["fix"]
        self._output = Output()
        self.translations = self._output.translations  # with `tap`, what has gone out since the caller cleared this
        self._template: Template | None = None  # what the next event must match to take the fast path
        self._rewrite: Rewrite | None = None  # the same, after an event that was repaired
        self._text_takers: list[Callable[[str], object]] = []  # they receive the text of such an event
        self._early: list[Item] = []  # side events that wait for the API's opening event
        self._drop: TruncatedError | None = None  # set once the source has raised
        self._use(api)

    @property
    def report(self) -> Report:
        return self._reporter.report

    @property
    def error(self) -> StreamError | None:
        return self._reporter.error

    @property
    def error_to_raise(self) -> StreamError | None:
        """The failure, if the reader cannot be told of it by an event."""
        return self.error if self._errors == "raised" else None

    @property
    def is_over(self) -> bool:
        return self.state is PASSING or self.state is STOPPED

    @property
    def identity(self) -> tuple[str | None, str | None]:
        """The response's id and its model, as far as the translated events have named them."""
        translator = self._output.translator
        return (translator.identity.id, translator.identity.model) if translator else (None, None)

    @property
    def native_form(self) -> NativeForm:
        return self._api.native

    @property
    def holds_text(self) -> bool:
        return self._repairer.rules.channels.hold_text

    @property
    def has_opened(self) -> bool:
        return self._repairer.rules.has_opened()

    @property
    def _reads_events(self) -> bool:
        return self.state is REPAIRING or self.state is DETECTING

    def _use(self, api: Api) -> None:
        self._api = api
        self._repairer = Repairer(api.rules(self.options, Request()))
        if self._output.translator:
            self._output.translator = api.translator()

    def _enter(self, state: State) -> None:
        self.state = state
        self._end_run()

    def _record(self, faults: list[Fault]) -> StreamError | None:
        """Put faults in the report. Returns the error that `strict` makes of a lost character."""
        loss = self._reporter.record(faults, self.events)
        return endings.character_lost(loss) if loss and self.options["strict"] and not self.is_over else None

    # Events.

    def _take_event(self, item: Item) -> None:
        self._template = self._rewrite = None  # any event ends a run
        edit = self._repairer.repair(item.value, item.payload)
        if edit.too_early and self._can_wait(item):
            # If it is written anew, a comment from inside it would stand on its own, out of order.
            self._early.append(replace(item, frame=replace(item.frame, extras=b"")))
            self._output.drop()  # for now
            return
        opens = bool(self._early) and self._repairer.rules.has_opened()
        if opens:
            edit.note("structure")
        elif self._early:
            self._send_early()
        self._send(item, edit)
        if opens:
            self._send_early()

    def _can_wait(self, item: Item) -> bool:
        is_skipped = self._api.sdk.needs_names and not item.frame.name
        size = sum(early.payload.size for early in (*self._early, item))
        return not is_skipped and len(self._early) < MOST_EARLY_EVENTS and size <= self.options["max_event_bytes"]

    def _send_early(self) -> None:
        early, self._early = self._early, []
        self._end_run()
        for item in early:
            if not self.is_over:
                self._send(item, Edit(item.value))

    def _send(self, item: Item, edit: Edit) -> None:
        event, read = item.value, item.payload
        frame, name = frame_for_sdk(item.frame, event, self._api)
        edit.changed |= item.lacked_type
        if self._escapes_separators:
            edit.run = None
            if has_line_separator(frame.raw):
                edit.changed = True
                edit.note("line_separators")
        data = None if edit.refusal or edit.dropped else new_data(edit, event, frame, name, read)
        if edit.failure and not edit.refusal and self.defers and self.defers(edit.failure):
            self._fail(edit.failure, last_event=(item, edit))
            return
        loss = self._record(edit.faults) if edit.faults else None
        if refusal := edit.refusal or loss:
            self._fail(refusal, unsent=edit)
            return
        if edit.before:
            self._output.send_own(edit.before, self._api)
        if edit.dropped:
            self._output.drop()
            return
        if data is None:
            self._output.send(edit, frame)
        else:
            self._output.send_anew(edit, data, name, frame)
        if edit.failure:
            self._fail(edit.failure)
        elif edit.run and (data is None or (frame.is_usual and not edit.faults and not edit.before)):
            self._start_run(frame, edit.run, name, data)

    def _start_run(self, frame: Frame, run: Run, name: bytes = b"", data: str | None = None) -> None:
        """`name` and `data` are those that the event was written with, if it was repaired."""
        if self.state is not REPAIRING or not self.uses_fast_path:
            return
        if data is None:
            self._template = template_of(frame.raw, run)
        else:
            self._rewrite = rewrite_of(frame.raw, name, data, run)
        self._text_takers = [*run.keep]
        if self._output.translator:
            self._text_takers.append(self._output.translations.append)

    def _end_run(self) -> None:
        self._template = self._rewrite = None

    def _take_own_events(self, events: Iterable[Json], read: Payload) -> None:
        for event in events:
            if self.state is not STOPPED:
                self._take_event(Item("event", event, OWN_FRAME, read))

    def _pass_on(self, frame: Frame) -> None:
        """A frame whose meaning is not ours to judge only has to be UTF-8."""
        if frame.raw.isascii() or payload.is_utf8(frame.raw):
            self._output.forward(frame)
        elif refusal := self._record([("invalid_bytes", None)]):
            self._fail(refusal)
        else:
            self._output.forward(as_utf8(frame))

    # Endings.

    def _flush(self) -> bool:
        """Send all held text. Returns whether the stream has survived that."""
        if self._early:
            self._send_early()
        edit = self._repairer.flush()
        if edit.faults and (refusal := self._record(edit.faults)):
            self._fail(refusal, unsent=edit)
            return False
        if edit.before:
            self._output.send_own(edit.before, self._api)
        return True

    def _end_reply(self) -> None:
        if faults := self._repairer.rules.faults_of_reply():
            self._record(faults)

    def _fail(
        self,
        error: StreamError,
        *,
        unsent: Edit | None = None,
        told_by: Item | None = None,
        last_event: tuple[Item, Edit] | None = None,
    ) -> None:
        """End the stream: first the good text, and then the error. With `resume`, both may wait."""
        if self.is_over:
            self._enter(STOPPED)
            return
        if self._drop and isinstance(error, TruncatedError) and not told_by:
            ending = Ending(self._drop, unsent, is_raised=True)
        else:
            ending = Ending(error, unsent, told_by, last_event)
        self._send_early()
        if self.defers and self.defers(ending.error):
            self.deferred = ending
            self._enter(STOPPED)
            return
        self._enter(PASSING if told_by else STOPPED)
        self._write_good_text(unsent)
        self._write_error(ending)

    def _write_good_text(self, unsent: Edit | None) -> None:
        edit = self._repairer.flush_before_error(unsent, strict=self.options["strict"])
        self._output.send_own(edit.before, self._api)
        self._record(edit.faults)

    def _write_error(self, ending: Ending) -> None:
        if item := ending.told_by:
            edit, frame = Edit({}), item.frame
            if data := new_data(edit, item.value, frame, frame.name, item.payload):
                self._output.write(data, frame.name, frame)
            else:
                self._output.forward(frame)
            self._record(edit.faults)
        elif not ending.is_raised and self._errors != "raised":
            event, name = self._api.error_event(ending.error)
            self._output.write(write(event), name if self._errors == "event" else b"")
        self._reporter.fail(ending.error, self.events)
