"""The engine's middle layer: one rule for each kind of item."""

from wholestream._apis.api import Api
from wholestream._apis.failures import as_error, has_other_purpose, message_of
from wholestream._engine import endings
from wholestream._engine.classify import Item, classify_flawed
from wholestream._engine.delivery import Delivery
from wholestream._engine.output import ErrorStyle
from wholestream._engine.stall import Stall
from wholestream._engine.state import PASSING, STOPPED, State
from wholestream._model.errors import StreamError
from wholestream._model.frame import Frame
from wholestream._model.json import objects
from wholestream._model.options import Options
from wholestream._model.payload import DONE, Payload
from wholestream._model.report import Reporter


class Rules(Delivery):
    """Decides what each item means for the stream, and hands the result to `Delivery`."""

    def __init__(self, options: Options, reporter: Reporter, api: Api, state: State, errors: ErrorStyle) -> None:
        super().__init__(options, reporter, api, state, errors)
        self.muted_heartbeats = 0  # those that the SDK would have crashed on
        self._stall = Stall(options["stall_timeout"]) if options["stall_timeout"] else None
        self._owes_done = False  # a whole reply has become a stream, which still lacks its [DONE]
        self._oddity = (-1, b"")  # an event number, and text after it that was no event; it may explain a cut
        self._doubtful: Item | None = None  # an item that may mean a failure, if no event has come since

    @property
    def _reply_is_whole(self) -> bool:
        return self._repairer.rules.has_ended() or self._owes_done

    def _take_flawed(self, frame: Frame, read: Payload) -> None:
        for position, item in enumerate(classify_flawed(frame, read, self._api)):
            if self._reads_events:
                self.events += position > 0  # values that were glued together each count
                self._take_item(item)

    def _take_item(self, item: Item) -> None:
        if item.lacked_type:
            self._record([("missing_field", None)])
        if self._stall:
            self._tell_stall(self._stall, item)
        match item.kind:
            case "event":
                self._doubtful = None
                self._take_event(item)
            case "side event" | "doubtful":
                self._oddity = self.events, (item.frame.data or b"")[:1000]
                self._take_side_event(item)
                self._doubtful = item if item.kind == "doubtful" else None
            case "done":
                self._take_done(item.frame)
            case "heartbeat":
                self._take_heartbeat(item.frame, item.value)
            case "whole reply":
                self._take_whole_reply(item)
            case "error":
                self._take_error(item)
            case "unreadable":
                self._take_unreadable(item)

    def _take_side_event(self, item: Item) -> None:
        loses_name = item.frame.name and self._api.sdk.reads_only_json
        if item.kind == "doubtful" and loses_name and not has_other_purpose(item.value, b""):
            self._record([("framing", None)])
            self._output.drop()  # only its name says that it is no failure
        else:
            self._take_event(item)

    def _take_whole_reply(self, item: Item) -> None:
        self._record([("body_mode", None)])
        self._take_own_events(self._api.reply_to_events(item.value), item.payload)
        self._owes_done = self._api.ends_with_done and not self._repairer.rules.lack_at_done()

    def _take_heartbeat(self, frame: Frame, value: object) -> None:
        if self._stall:
            self._stall.note_heartbeat()
        if type(value) is dict and "sequence_number" in value:
            self._end_run()
            self._repairer.rules.hear(value)
        sdk, repairer = self._api.sdk, self._repairer
        survives = sdk.survives(frame, value, started=repairer.rules.has_opened())
        if not self._reads_events:
            self._pass_on(frame)
        elif sdk.reads_only_json and not survives:
            self.muted_heartbeats += 1
            self._output.drop()
        elif frame.cut and (self._owes_done or repairer.rules.channels.hold_text or not self._reply_is_whole):
            # An event of ours may follow, and must not be glued to this one.
            self._output.heartbeat(blank=sdk.reads_only_json)
        elif survives or frame.cut or frame.is_comment:
            self._pass_on(frame)
        else:
            self.muted_heartbeats += 1
            self._output.heartbeat(blank=frame.raw.isspace())

    def _take_done(self, frame: Frame) -> None:
        must_end = not self._reply_is_whole and self.options["require_end"]
        if must_end and not self._api.ends_with_done:  # a proxy has added it; only the API's own ending counts
            self._oddity = self.events, DONE.encode()
            self._output.heartbeat(blank=self._api.sdk.reads_only_json)
            return
        if must_end and self._doubtful:
            self._fail(as_error(self._doubtful.value))
            return
        if not self._flush():
            return
        if must_end and (lack := self._repairer.rules.lack_at_done()):
            self._fail(endings.early_done(lack))
            return
        self._end_reply()
        self._enter(PASSING)
        sound = frame.raw and (frame.data or b"").startswith(DONE.encode()) and (frame.cut or not frame.flawed)
        if self._api.sdk.reads_only_json:
            self._record([("framing", None)])
            self._output.drop()
        elif sound and not (self._api.sdk.needs_names and frame.name):  # that SDK would parse a named one as JSON
            self._pass_on(frame)
        else:
            self._record([("framing", None)])
            self._output.write(DONE, replacing=frame)

    def _take_error(self, item: Item) -> None:
        if rest := self._repairer.rules.rest_of_reply(message_of(item.value)):
            self._record([("parse_error", None)])
            self._take_own_events(rest, item.payload)
            if self.state is not STOPPED:
                self._output.write(DONE)
                self._enter(PASSING)
        elif self._api.sdk.raises_on(item.value, item.frame.name):
            self._fail(as_error(item.value), told_by=item if self._errors == "event" else None)
        else:
            self._record([("framing", None)])
            self._fail(as_error(item.value))

    def _take_unreadable(self, item: Item) -> None:
        if self.events == 1 and item.frame.bare and any(map(self._api.recognises, objects(item.value))):
            self._fail(endings.json_array())
        elif not item.frame.cut:
            self._fail(endings.unreadable(self.events, item.value))
        elif not self._reply_is_whole:
            self._fail(endings.cut_inside(self.events, item.value))
        else:
            self._record([("framing", None)])  # the reply is whole without it

    def _tell_stall(self, stall: Stall, item: Item) -> None:
        is_event = item.kind in ("event", "side event", "doubtful")
        if item.kind == "heartbeat" or (is_event and self._api.is_idle(item.value)):
            stall.note_heartbeat()
        else:
            stall.note_progress()

    def _cut_off(self) -> StreamError:
        number, text = self._oddity
        return endings.cut_off(self._api, self.events, text if number == self.events else b"")
