"""Read a reply over as many attempts as it takes, and decide which step comes next."""

from collections.abc import Callable, Generator
from typing import Any, NamedTuple

from wholestream._apis.api import Api
from wholestream._apis.failures import is_passing_status
from wholestream._engine.engine import Engine
from wholestream._engine.state import STOPPED, Ending
from wholestream._model import payload
from wholestream._model.errors import ServerError, StreamError
from wholestream._model.json import write
from wholestream._model.report import Reporter
from wholestream._model.request import Request
from wholestream._resume.commands import CLOSE, READ, Command, Head, Send, Steps, Wait
from wholestream._resume.delivered import Debt, Delivered, Mismatch
from wholestream._resume.prefill import Probes, Unavailable, support_of, tokens_left
from wholestream._resume.rejoin import Rejoin
from wholestream._resume.splicer import Splicer
from wholestream._resume.waits import wait_before
from wholestream._resume.words import seam_in
from wholestream._wires.sse.writer import Writer

_STATEFUL = ("mcp_servers", "container", "conversation")  # with one of these, a second request could act twice
_FEW_EVENTS = 3  # so short a start may well come again, even when it is sampled


class Resendable(NamedTuple):
    """The app's request, as far as the decisions need it."""

    api: Api
    url: str
    body: Request
    is_signed: bool  # so its body cannot be changed


class _Attempt(NamedTuple):
    """One try at the reply."""

    step: str
    send: Send
    engine: Engine
    splicer: Splicer | None  # a background response needs none, since it is only ever rejoined


class Resumer:
    """Runs one response's attempts. `run` yields what a shell must do, and the bytes for the app."""

    def __init__(
        self,
        engine: Engine,
        reporter: Reporter,
        request: Resendable,
        probes: Probes,
        is_drop: Callable[[Exception], bool],
    ) -> None:
        """`is_drop` says whether an exception is the network's."""
        self._options = engine.options
        self._limit = engine.options["max_event_bytes"]
        self._reporter = reporter
        self._request = request
        self._probes = probes
        self._is_drop = is_drop
        self._delivered = Delivered(self._limit)

        api, body = request.api, request.body
        self._rejoin = Rejoin(api, self._limit) if body.get("background") and not api.resuming.can_replay else None
        self._may_resend = not (api.resuming.runs_tools(body) or any(map(body.get, _STATEFUL)))
        self._may_replay = api.resuming.can_replay
        allows_prefill = api.prefilling is not None and api.prefilling.allows(body) and not request.is_signed
        self._may_prefill = engine.options["prefill"] and allows_prefill
        self._first = self._attempt("first", Send(), engine, Debt({}))
        self._best = self._first  # the attempt whose unreleased events the app gets if no later one gets further
        self._refusal: Head | None = None  # the latest answer, if it was not a stream

    @property
    def can_help(self) -> bool:
        return self._may_resend or self._rejoin is not None

    def run(self) -> Steps:
        engine = self._first.engine
        engine.defers = self._is_passing
        dropped = yield from self._read(self._first)
        if first_ending := engine.deferred:
            engine.defers = lambda error: True
            if (yield from self._try_again(first_ending.error)):
                return
            yield self._give_up(first_ending)
        if error := dropped or engine.error_to_raise:
            raise error

    def close(self) -> None:
        self._reporter.end()

    def _is_passing(self, error: StreamError) -> bool:
        """Whether another attempt may cure a failure."""
        cause = error.__cause__
        return error.retryable and not (isinstance(cause, Exception) and not self._is_drop(cause))

    # One attempt.

    def _attempt(self, step: str, send: Send, engine: Engine, debt: Debt, prefilled_tokens: int = 0) -> _Attempt:
        splicer = Splicer(
            self._request.api,
            self._delivered,
            debt,
            self._limit,
            holds_words=self._may_prefill,
            prefilled_tokens=prefilled_tokens,
        )
        return _Attempt(step, send, engine, None if self._rejoin else splicer)

    def _read(self, attempt: _Attempt) -> Generator[Command, Any, Exception | None]:
        """Read the open response to its end, and close it. Returns what its source raised, if anything."""
        engine = attempt.engine
        while True:
            engine.start_read()
            chunk = yield READ
            if isinstance(chunk, bytes):
                if attempt is self._first:
                    self._reporter.keep_read(chunk)
                out = engine.feed(self._rejoin.without_repeats(chunk) if self._rejoin else chunk)
            else:
                out = engine.finish() if chunk is None else engine.abort(chunk)
            # Only the first response is read past its [DONE], where a reader can bound the wait for its end.
            is_over = engine.state is STOPPED or (engine.is_over and attempt is not self._first)
            is_last = is_over or not isinstance(chunk, bytes)
            out = self._splice(attempt, out, is_final=(is_last or engine.is_over) and not engine.deferred)
            if is_last:
                yield CLOSE
            yield out
            if is_last:
                return chunk if isinstance(chunk, Exception) else None

    def _splice(self, attempt: _Attempt, repaired: bytes, *, is_final: bool) -> bytes:
        if self._rejoin:
            self._rejoin.follow(repaired)
        if not (splicer := attempt.splicer):
            return repaired
        out = splicer.push(repaired)
        if attempt.engine.api_name != self._request.api.name:  # its events cannot be compared with another attempt's
            self._may_resend, is_final = False, True
        if is_final and not splicer.has_caught_up:
            raise Mismatch
        if splicer.has_released or (splicer.has_caught_up and not self._best_holds_output):
            self._best = attempt
        return out + splicer.release_all() if is_final else out

    @property
    def _best_holds_output(self) -> bool:
        splicer = self._best.splicer
        return splicer is not None and (splicer.holds_output or self._best.engine.holds_text)

    # Further attempts.

    def _try_again(self, error: StreamError) -> Generator[Command, Any, bool]:
        """Returns whether the reply was finished."""
        waits, at_once = 0, not isinstance(error, ServerError)
        for _ in range(self._options["resume"]):
            if not self._has_step():
                return False
            if self._has_used_its_tokens():
                yield self._end_at_limit()
                return True
            if not at_once:
                yield Wait(wait_before(waits, self._refusal))
                waits += 1
            at_once, self._refusal = False, None
            try:
                attempt = yield from self._next_attempt()
            except Unavailable as unavailable:
                self._refusal = unavailable.head
                continue
            outcome = (yield from self._make(attempt)) if attempt else False
            if outcome is not None:
                return outcome
        return False

    def _make(self, attempt: _Attempt) -> Generator[Command, Any, bool | None]:
        """Returns true if the reply is whole, false if it is hopeless, and `None` if another attempt may do."""
        self._reporter.resumed(attempt.step, self._best.engine.events)
        head = yield attempt.send
        if not isinstance(head, Head):
            return None if self._is_drop(head) else False
        if head.status != 200:
            yield CLOSE
            self._refusal = head
            if is_passing_status(head.status):
                return None
            self._may_prefill = False
            return None if attempt.step == "prefill" else False
        if self._rejoin and attempt.step == "rejoin":
            self._rejoin.start()
            attempt.engine.rejoin()
        try:
            yield from self._read(attempt)
        except Mismatch:
            yield CLOSE
            self._may_replay &= attempt.step != "replay"
            return None
        if ending := attempt.engine.deferred:
            return None if self._is_passing(ending.error) else False
        return True

    def _has_step(self) -> bool:
        if self._rejoin and self._rejoin.point:
            return not self._response_has_failed
        if not self._may_resend or not self._delivered.is_known or (self._rejoin and self._best.engine.has_opened):
            return False
        return self._delivered.is_empty or self._can_replay() or self._prefill_text() is not None

    @property
    def _response_has_failed(self) -> bool:
        """Joining again would only repeat the event that says so."""
        ending = self._best.engine.deferred
        return ending is not None and ending.last_event is not None

    def _next_attempt(self) -> Generator[Command, Any, _Attempt | None]:
        if self._rejoin and (point := self._rejoin.point):
            return _Attempt("rejoin", Send(rejoin=point), self._best.engine, None)
        engine = self._first.engine.fresh()
        if self._delivered.is_empty:
            attempt = self._attempt("retry", Send(), engine, Debt({}))
            self._best = attempt if self._rejoin else self._best
            return attempt
        if prefill := (yield from self._prefill(engine)):
            return prefill
        return self._attempt("replay", Send(), engine, Debt(self._delivered.texts())) if self._can_replay() else None

    def _can_replay(self) -> bool:
        settings = self._request.api.resuming.settings(self._request.body)
        repeats = settings.get("temperature") == 0 or settings.get("seed") is not None
        return self._may_replay and (repeats or self._delivered.text_events <= _FEW_EVENTS)

    # Prefill.

    def _prefill_text(self) -> str | None:
        answer = self._delivered.only_answer() if self._may_prefill else None
        if not answer:
            return None
        return answer[1][: seam_in(answer[1], ends_between_words=self._delivered.ends_between_words)] or None

    def _prefill(self, engine: Engine) -> Generator[Command, Any, _Attempt | None]:
        api, url, body, _ = self._request
        text, answer = self._prefill_text(), self._delivered.only_answer()
        if not (text and answer and api.prefilling):
            return None
        support = yield from support_of(api, api.prefilling, url, body, self._probes)
        if not support:
            self._may_prefill = False
            return None
        channel, delivered = answer
        owed = self._delivered.texts() | {channel: delivered if support.echoes else delivered[len(text) :]}
        debt = Debt(owed, needs_space=self._delivered.ends_between_words and text == delivered)
        tokens = self._delivered.text_events
        request = api.prefilling.continuing(dict(body), text) | support.form | tokens_left(body, tokens)
        return self._attempt("prefill", Send(request), engine, debt, tokens)

    def _has_used_its_tokens(self) -> bool:
        splicer = self._best.splicer
        if not splicer or self._prefill_text() is None or not splicer.holds_only_text:
            return False
        used = self._delivered.text_events + splicer.waiting_text_events
        return any(left <= 0 for left in tokens_left(self._request.body, used).values())

    # The two ways to end without the server.

    def _end_at_limit(self) -> bytes:
        api, writer = self._request.api, Writer()
        out = self._release_best()
        assert api.prefilling  # or there would be no text to prefill
        for event in api.prefilling.ending_at_limit(self._delivered.identity, self._delivered.text_events):
            writer.write(write(event), api.event_name(event))
        if api.ends_with_done:
            writer.write(payload.DONE)
        self._reporter.resumed("end at the token limit", self._best.engine.events, requests=0)
        return out + writer.take()

    def _give_up(self, first_ending: Ending) -> bytes:
        """All the good text, and then the first error."""
        return self._release_best() + self._first.engine.write_error(first_ending)

    def _release_best(self) -> bytes:
        held_text, splicer = self._best.engine.write_held_text(), self._best.splicer
        return splicer.push(held_text) + splicer.release_all() if splicer else held_text
