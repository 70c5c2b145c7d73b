"""How one response is protected. Every entry point makes a `Protection`, and gives it to a pump.

The engine is built only when the body is first read. Until then, an iterator can take the response over.
"""

import sys
from collections.abc import Callable
from contextvars import ContextVar
from typing import Any

from msgspec.structs import replace

from wholestream._apis.api import Api
from wholestream._client.executor import Sender
from wholestream._client.settings import with_iterators_options
from wholestream._delivery.commands import Command, Delivery, Send
from wholestream._delivery.observer import Decode, Observer
from wholestream._delivery.stream import StreamDelivery
from wholestream._delivery.whole import WholeDelivery
from wholestream._engine.detect import Brief, Guess
from wholestream._model.events import Event, Events
from wholestream._model.options import Options
from wholestream._model.reporter import Reporter
from wholestream._resume.resumer import Resumer, why_never_resumed
from wholestream._resume.schedule import Schedule

# Some SDKs hide their response, and begin to read it inside their own `next()`. An iterator that waits for that call
# puts a function here, which is given the protection when the body is first read.
LISTENER: ContextVar[Callable[["Protection"], None] | None] = ContextVar("wholestream_listener", default=None)


class Protection:
    """Chooses the response's delivery, and ends its report however the response ends."""

    def __init__(self, brief: Brief, reporter: Reporter, whole_reply_of: Api | None = None) -> None:
        """`whole_reply_of` is given if the request has not asked for a stream."""
        self.brief = brief
        self.reporter = reporter
        self.whole_reply_of = whole_reply_of
        self.has_started = False  # someone reads the body
        self.is_first_response = True  # it is still the one that is read
        self.is_tapped = False  # that is an iterator, which takes the events themselves and not their bytes
        self.is_wrap_alls = False  # the options are `wrap_all`'s, so an iterator may add its own
        self.decode: Decode | None = None  # for an observer, whose reads are still compressed
        # These two are needed only for `resume`.
        self.schedule: Schedule | None = None
        self.sender: Sender | None = None
        self._allows_restarts = False
        self._on_restart: Callable[[Event], object] | None = None
        self._delivery: Delivery | None = None

    def __del__(self) -> None:
        """The app has dropped the stream without closing it. Its library closes the connection, and we the report."""
        if not (self.reporter.has_ended or sys.is_finalizing()):
            self.close()

    @property
    def delivery(self) -> Delivery:
        if self._delivery is None:
            self._delivery = self._new_delivery()
        return self._delivery

    def allow_resending(self, schedule: Schedule, send: Callable[[Send], Any]) -> None:
        """Call this as soon as the response's head has come, and before its pump is made."""
        self.schedule = schedule
        self.sender = Sender(schedule.request, send)
        schedule.note_served()

    def start(self) -> Callable[[Events], Any]:
        """The body is about to be read. Returns the function that makes the app's pieces of some events."""
        self.has_started = True
        if listener := LISTENER.get():
            listener(self)
        if self.is_tapped:
            return list
        return self._write_with_restarts if self._on_restart else self.delivery.write

    def tap(self, given: Options, *, restarts: bool) -> StreamDelivery | Resumer:
        """An iterator takes the unread response over, with the options that it was `given`. It always repairs."""
        brief = self.brief
        options = brief.options
        if given:
            options = with_iterators_options(options, given)
        elif options["observe"]:
            options = options | {"observe": False, "resume": 0}
        guess = brief.guess
        if "api" in given:
            guess = None
        elif self.whole_reply_of:  # an iterator reads even a whole reply as a stream
            guess = Guess(self.whole_reply_of, firm=True)
        if self.whole_reply_of:
            options = options | {"resume": 0}
        if options is not brief.options:
            self.reporter.use(options)

        self.brief = replace(brief, options=options, guess=guess, needs_text=True, refuses_foreign=True)
        self.has_started = True
        self.is_tapped = True
        self.reporter.is_for_iterator = True
        self._allows_restarts = restarts
        self._delivery = delivery = self._new_stream_delivery()
        return delivery

    def allow_restarts(self, on_restart: Callable[[Event], object]) -> bool:
        """For an iterator that reads through an SDK, which sees only the new reply's events. Returns whether it can."""
        self._allows_restarts = True
        self._on_restart = on_restart
        return isinstance(self.delivery, Resumer)

    def keep_read(self, read: object) -> None:
        """A capture has only the first response. An observer keeps the reads itself, once it has decoded them."""
        if type(read) is bytes and self.is_first_response and not self.brief.options["observe"]:
            self.reporter.keep_read(read)

    def note_command(self, command: Command) -> None:
        if type(command) is Send:
            self.is_first_response = False

    def abandon(self) -> None:
        """Call this before the open response is closed, so that its reader does not take that for a cut to mend."""
        if self.schedule:
            self.schedule.request.is_abandoned = True

    def close(self) -> None:
        if self._delivery:
            self._delivery.close()
        else:
            self.reporter.end(is_whole=False)
        if self.schedule:
            self.schedule.close(is_whole=self.reporter.is_whole)

    def _new_delivery(self) -> Delivery:
        delivery: Delivery
        if self.whole_reply_of:
            delivery = WholeDelivery(self.brief, self.reporter, self.whole_reply_of)
        else:
            delivery = self._new_stream_delivery()
        if self.brief.options["observe"]:
            return Observer(delivery, self.reporter, self.decode)
        return delivery

    def _new_stream_delivery(self) -> StreamDelivery | Resumer:
        options = self.brief.options
        if options["resume"] and not options["observe"]:
            self.reporter.why_not_resumed = why_never_resumed(self.schedule.request if self.schedule else None)
            if self.schedule and not self.reporter.why_not_resumed:
                return Resumer(self.brief, self.reporter, self.schedule, allows_restarts=self._allows_restarts)
        return StreamDelivery(self.brief, self.reporter)

    def _write_with_restarts(self, events: Events) -> bytes:
        first = events[0] if events else None
        if self._on_restart and type(first) is Event and first.kind == "restart":
            self._on_restart(first)
        return self.delivery.write(events)
