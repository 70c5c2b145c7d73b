"""The engine for a streamed body: bytes in, whole repaired events out.

- The result does not depend on where the bytes are cut.
- What a server sends never raises here. A failure ends the output with an error event, and sets `stopped`.
"""

from collections.abc import Iterator

import msgspec

from wholestream._deltas.types import Pending
from wholestream._engine.errors import EventTooLargeError, MalformedError, StalledError, StreamError, TruncatedError
from wholestream._engine.mender import Mender
from wholestream._engine.options import Settings
from wholestream._engine.report import Reporter
from wholestream._engine.stall import Stall
from wholestream._sse.frame import Frame
from wholestream._sse.framer import LATE_LF, Framer, TooLarge
from wholestream._text.printable import quote

_NOT_PLAIN = (msgspec.DecodeError, UnicodeDecodeError, RecursionError)


class Engine:
    def __init__(self, settings: Settings, api: str | None, reporter: Reporter, deltas: Pending | None = None) -> None:
        """If `deltas` is a list, the deltas of each event that goes out are appended to it."""
        self.settings = settings
        self.api = api
        self.reporter = reporter
        self.mender = Mender(settings, api, reporter, deltas)
        self.stopped = False  # the source should be closed
        self.dropped: Exception | None = None  # what the source raised
        self._framer = Framer(settings.max_event_bytes, self.mender.stands_alone)
        self._stall = Stall(settings.stall_timeout) if settings.stall_timeout else None
        self._reads_all_text = bool(settings.fix or settings.token_bytes)
        self._plain = False  # a plain delta can take the fast path
        self._shortcut_below = 0  # a read shorter than this that is one plain event can skip the framer too

    def feed(self, chunk: bytes) -> bytes:
        if type(chunk) is not bytes:
            chunk = as_bytes(chunk)
        if len(chunk) < self._shortcut_below:
            # The usual read is one plain event. This is `_is_plain`, without the framer.
            line, _, rest = (chunk.replace(b"\r\n", b"\n") if 13 in chunk else chunk).partition(b"\n")
            name = b""
            if rest != b"\n" and line[:7] == b"event: " and line != b"event: error" and 13 not in line:
                name = line[7:]
                line, _, rest = rest.partition(b"\n")
            if rest == b"\n" and line[:5] == b"data:" and 13 not in line:
                try:
                    if (chunk.isascii() or chunk.decode()) and self.mender.api.quick(line[5:], name):
                        self.reporter.event += 1
                        return chunk
                except _NOT_PLAIN:
                    pass
                return self._run(self._framer.feed(chunk))
        return self._feed_by_event(chunk)

    def _feed_by_event(self, chunk: bytes) -> bytes:
        """Cuts do not matter, so cut a read of several events where the shortcut can take them."""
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
        at_rest = self._plain and self._framer.between_events
        self._shortcut_below = self.settings.max_event_bytes if at_rest else 0
        return mender.out.take()

    def _take(self, frames: Iterator[Frame]) -> None:
        mender = self.mender
        try:
            for frame in frames:
                if frame is LATE_LF:
                    mender.out.late_lf()
                elif self._plain and self._is_plain(frame):
                    self.reporter.event += 1
                    mender.out.forward(frame)
                else:
                    mender.take(frame)
                    self._plain = mender.mending and not (mender.channels.holding or self._reads_all_text)
        except TooLarge:
            raise EventTooLargeError(
                f"event {self.reporter.event + 1} is larger than max_event_bytes ({self.settings.max_event_bytes}); "
                "raise that option if such events are expected"
            ) from None
        except RecursionError:
            raise MalformedError(f"event {self.reporter.event} cannot be read: it is nested too deeply") from None

    def _is_plain(self, frame: Frame) -> bool:
        if frame.flawed or frame.data is None or frame.name == b"error":
            return False
        try:
            frame.raw.decode()  # msgspec does not check the fields that it skips
            return self.mender.api.quick(frame.data, frame.name)
        except _NOT_PLAIN:
            return False


def as_bytes(chunk: object) -> bytes:
    if not isinstance(chunk, bytes | bytearray | memoryview):
        raise TypeError(
            f"expected bytes, got {type(chunk).__name__}; pass the undecoded body, such as response.iter_bytes() "
            "(httpx), response.iter_content(None) (requests) or response.content.iter_any() (aiohttp)"
        )
    return bytes(chunk)
