"""`observe` and `capture`: look at the reads on their way to an engine."""

from collections.abc import Callable, Iterable
from functools import partial

from wholestream._client.capture import Capture
from wholestream._engine.engine import Engine, as_bytes
from wholestream._engine.state import PASSING, STOPPED, State
from wholestream._engine.unstreamed import Unstreamed
from wholestream._model.options import Options
from wholestream._model.report import Report, Reporter

Decode = Callable[[bytes], Iterable[bytes]]


class Watcher:
    """Has the steps of an engine. When it observes, it returns each read as it came, not the engine's output."""

    def __init__(self, engine: Engine | Unstreamed, reporter: Reporter, decode: Decode | None) -> None:
        self.options = engine.options
        self._engine = engine
        self._reporter = reporter
        self._decode = decode  # the reads are still compressed
        self._observes = engine.options["observe"]
        self._is_blind = False  # the body could not be decoded, which the app will find out by itself

    @property
    def state(self) -> State:
        return PASSING if self._observes else self._engine.state

    @property
    def error_to_raise(self) -> Exception | None:
        return None if self._observes else self._engine.error_to_raise

    def tap(self) -> Engine:
        """The iterators repair, even over a client that only observes."""
        self._observes = False
        return self._engine.tap()

    def start_read(self) -> None:
        self._engine.start_read()

    def feed(self, chunk: bytes) -> bytes:
        chunk = as_bytes(chunk)
        if not self._observes:
            return self._feed_decoded(chunk)
        self._observe(self._feed_decoded, chunk)
        return chunk

    def finish(self) -> bytes:
        return self._end(self._engine.finish)

    def abort(self, cause: BaseException) -> bytes:
        return self._end(partial(self._engine.abort, cause))

    def close(self) -> None:
        self._engine.close()

    @property
    def _is_done(self) -> bool:
        return self._is_blind or self._engine.state is STOPPED

    def _end(self, step: Callable[[], bytes]) -> bytes:
        if self._is_done:
            return b""
        if not self._observes:
            return step()
        self._observe(step)
        return b""

    def _observe(self, step: Callable[..., object], *args: object) -> None:
        """Whatever goes wrong here, the app must get the stream that it would get without us."""
        try:
            step(*args)
        except Exception:
            self._is_blind = True
            self._reporter.log_exception("the stream cannot be observed any further, and passes on")

    def _feed_decoded(self, chunk: bytes) -> bytes:
        out = bytearray()
        for piece in () if self._is_blind else self._decode(chunk) if self._decode else (chunk,):
            self._reporter.keep_read(piece)
            if not self._is_done:
                out += self._engine.feed(piece)
        return bytes(out)


def new_reporter(options: Options, new_report: Callable[[], Report] = Report) -> Reporter:
    return Reporter(options, new_report, Capture(options["capture"]) if options["capture"] else None)


def watched(
    engine: Engine | Unstreamed, reporter: Reporter, decode: Decode | None = None
) -> Engine | Unstreamed | Watcher:
    """With neither option, the reads go straight to the engine."""
    return Watcher(engine, reporter, decode) if engine.options["observe"] or engine.options["capture"] else engine
