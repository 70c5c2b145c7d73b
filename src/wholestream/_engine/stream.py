"""The engine for a streamed body: bytes in, whole repaired events out.

- The result does not depend on where the bytes are cut.
- What a server sends never raises here. A failure ends the output with an error event, and sets `stopped`.
"""

from collections.abc import Iterator

from wholestream._engine.fast_path import FastPath
from wholestream._engine.mender import Mender
from wholestream._engine.stall import Stall
from wholestream._model.deltas import Pending
from wholestream._model.errors import EventTooLargeError, MalformedError, StalledError, StreamError, TruncatedError
from wholestream._model.options import Options
from wholestream._model.report import Reporter
from wholestream._sse.frame import Frame
from wholestream._sse.framer import LATE_LF, Framer, TooLarge
from wholestream._text.printable import quote


class Engine:
    def __init__(self, settings: Options, api: str | None, reporter: Reporter, deltas: Pending | None = None) -> None:
        """If `deltas` is a list, the deltas of each event that goes out are appended to it."""
        self.settings = settings
        self.api = api
        self.reporter = reporter
        self.mender = Mender(settings, api, reporter, deltas)
        self.stopped = False  # the source should be closed
        self.dropped: Exception | None = None  # what the source raised
        self._framer = Framer(settings["max_event_bytes"], self.mender.stands_alone)
        self._stall = Stall(settings["stall_timeout"]) if settings["stall_timeout"] else None
        self._reads_all_text = bool(settings["fix"] or settings["token_bytes"])
        self._fast: FastPath | None = None  # None while the next event must be read in full
        self._whole_below = 0  # a shorter read starts between events, and is within the limit

    def feed(self, chunk: bytes) -> bytes:
        if type(chunk) is not bytes:
            chunk = as_bytes(chunk)
        if self._fast and len(chunk) < self._whole_below and self._fast.takes_read(chunk):
            self.reporter.event += 1
            return chunk
        return self._feed_by_event(chunk)

    def _feed_by_event(self, chunk: bytes) -> bytes:
        """Cuts do not matter, so cut a read of several events where the fast path can take them."""
        blank = b"\r\n\r\n" if 13 in chunk else b"\n\n"
        if self._stall or not 0 <= chunk.find(blank) < len(chunk) - len(blank):  # a stall is judged by the whole read
            return self._run(self._framer.feed(chunk))
        *events, rest = chunk.split(blank)
        return b"".join([self.feed(read) for read in [*(event + blank for event in events), rest] if not self.stopped])

    def finish(self) -> bytes:
        """The source has ended."""
        return self._run(self._framer.finish(), finish=True)

    def abort(self, cause: Exception) -> bytes:
        """The source has raised. The caller raises that again, so no error event is added."""
        self.dropped = cause
        error = TruncatedError(f"the connection was lost in mid-reply: {quote(repr(cause))}")
        error.__cause__ = cause
        return self._run(self._framer.finish(), drop=error)

    def listen(self) -> None:
        """A read is about to start. Only `stall_timeout` needs to know."""
        if self._stall:
            self._stall.listen(self.reporter.event - self.mender.idle_events)

    def _run(self, frames: Iterator[Frame], *, finish: bool = False, drop: TruncatedError | None = None) -> bytes:
        mender, heartbeats = self.mender, self.mender.heartbeats
        try:
            self._take(frames)
            if finish:
                mender.finish()
            elif drop and mender.mending and mender.api.ended:
                mender.send.held_text(mender.api)
            elif drop:
                raise drop
            elif self._stall:
                progress = self.reporter.event - mender.idle_events
                self._stall.heard(progress, heartbeat=mender.heartbeats > heartbeats)
        except StreamError as error:
            self.stopped = True
            if drop and isinstance(error, TruncatedError):
                mender.fail(drop, in_band=False)
            elif not (isinstance(error, StalledError) and mender.api.ended):
                mender.fail(error.with_traceback(None))
        self._whole_below = self.settings["max_event_bytes"] if self._framer.between_events else 0
        return mender.out.take()

    def _take(self, frames: Iterator[Frame]) -> None:
        mender = self.mender
        try:
            for frame in frames:
                if frame is LATE_LF:
                    mender.out.late_lf()
                elif self._fast and self._fast.takes_frame(frame):
                    self.reporter.event += 1
                    mender.out.forward(frame)
                else:
                    mender.take(frame)
                    plain = mender.mending and not (mender.channels.holding or self._reads_all_text)
                    self._fast = FastPath(mender.api) if plain else None
        except TooLarge:
            raise EventTooLargeError(
                f"event {self.reporter.event + 1} is larger than max_event_bytes ({self.settings['max_event_bytes']}); "
                "raise that option if such events are expected"
            ) from None
        except RecursionError:
            raise MalformedError(f"event {self.reporter.event} cannot be read: it is nested too deeply") from None


def as_bytes(chunk: object) -> bytes:
    if not isinstance(chunk, bytes | bytearray | memoryview):
        raise TypeError(
            f"expected bytes, got {type(chunk).__name__}; pass the undecoded body, such as response.iter_bytes() "
            "(httpx), response.iter_content(None) (requests) or response.content.iter_any() (aiohttp)"
        )
    return bytes(chunk)
