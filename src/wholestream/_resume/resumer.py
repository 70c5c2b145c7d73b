"""Read a reply over as many attempts as it takes, and decide which step comes next."""

from collections.abc import Generator
from typing import Any, NamedTuple

import msgspec

from wholestream._apis.api import Api
from wholestream._apis.failures import is_passing_status
from wholestream._engine.drops import is_drop
from wholestream._engine.engine import Engine
from wholestream._engine.failure import Failure
from wholestream._engine.output import own_done, own_event
from wholestream._engine.streamed import Streamed
from wholestream._model.errors import ServerError, StreamError
from wholestream._model.events import Events
from wholestream._model.request import Request
from wholestream._resume.commands import CLOSE, READ, Command, Head, Send, Steps, Wait
from wholestream._resume.delivered import Debt, Delivered, Mismatch
from wholestream._resume.prefill import Probes, Unavailable, support_of, tokens_left
from wholestream._resume.rejoin import Rejoin
from wholestream._resume.splicer import Splicer
from wholestream._resume.waits import wait_before
from wholestream._resume.words import seam_in

_STATEFUL = ("mcp_servers", "container", "conversation")  # with one of these, a second request could act twice
_FEW_EVENTS = 3  # so short a start may well come again, even when it is sampled


class Resendable(NamedTuple):
    """The app's request, as far as the decisions need it."""

    api: Api
    url: str
    body: Request
    is_signed: bool  # so its body cannot be changed


class _Attempt(msgspec.Struct):
    """One try at the reply."""

    step: str
    send: Send
    engine: Engine
    splicer: Splicer | None  # a background response needs none, since it is only ever rejoined
    failure: Failure | None = None


class Resumer:
    """Runs one response's attempts. `run` yields what a shell must do, and the events for the app."""

    def __init__(self, first: Streamed, request: Resendable, probes: Probes) -> None:
        """`first` has the engine for the open response."""
        self.wire = first.wire
        self.error_to_raise: Exception | None = None  # once `run` has ended
        self._streamed = first
        self._deliver = first.deliver
        self._options = first.options
        self._limit = first.options["max_event_bytes"]
        self._reporter = first.reporter
        self._request = request
        self._probes = probes
        self._delivered = Delivered(self._limit)

        resuming, body = request.api.resuming, request.body
        self._rejoin = Rejoin(resuming) if body.get("background") and not resuming.can_replay else None
        self._may_resend = not (resuming.runs_tools(body) or any(map(body.get, _STATEFUL)))
        self._may_replay = resuming.can_replay
        self._prefilling = resuming.prefilling if first.options["prefill"] and not request.is_signed else None
        self._may_prefill = self._prefilling is not None and self._prefilling.allows(body)
        self._first = self._attempt("first", Send(), first.engine, Debt({}))
        self._best = self._first  # the attempt whose unreleased events the app gets if no later one gets further
        self._refusal: Head | None = None  # the latest answer, if it was not a stream

    @property
    def can_help(self) -> bool:
        return self._may_resend or self._rejoin is not None

    def tap(self) -> Streamed:
        return self._streamed.tap()

    def run(self) -> Steps:
        raised = yield from self._read(self._first)
        if failure := self._first.failure:
            if self._is_passing(failure.error) and (yield from self._try_again(failure.error)):
                return
            self._reporter.fail(failure.error, failure.number)
            yield self._deliver(self._release_best() + failure.notice)
            self.error_to_raise = raised or (failure.error if failure.must_raise else None)
        elif raised and not is_drop(raised):
            self.error_to_raise = raised

    def close(self) -> None:
        self._reporter.end()

    def _is_passing(self, error: StreamError) -> bool:
        """Whether another attempt may cure a failure."""
        cause = error.__cause__
        return error.retryable and not (isinstance(cause, Exception) and not is_drop(cause))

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
                if more := engine.take_more(chunk):
                    events: Events = [more]
                else:
                    events, attempt.failure = engine.feed(chunk)
            else:
                events, attempt.failure = engine.finish() if chunk is None else engine.abort(chunk)
            has_ended = engine.ending.is_over or not isinstance(chunk, bytes)
            events = self._splice(attempt, events, is_final=has_ended and not attempt.failure)
            if has_ended and not self._reads_on(attempt, chunk):
                yield CLOSE
                yield self._deliver(events)
                return chunk if isinstance(chunk, Exception) else None
            yield self._deliver(events) if engine.output.has_faults else events

    def _reads_on(self, attempt: _Attempt, chunk: object) -> bool:
        """Only the first response is read past its `[DONE]`, where a reader can bound the wait for its end."""
        is_open = isinstance(chunk, bytes) and not (attempt.failure or attempt.engine.ending.is_stopped)
        return is_open and attempt is self._first

    def _splice(self, attempt: _Attempt, events: Events, *, is_final: bool) -> Events:
        if self._rejoin:
            self._rejoin.follow(events)
        if not (splicer := attempt.splicer):
            return events
        out = splicer.push(events)
        if attempt.engine.detection.name != self._request.api.name:  # it cannot be compared with another attempt
            self._may_resend, is_final = False, True
        if is_final and not splicer.has_caught_up:
            raise Mismatch
        if splicer.has_released or (splicer.has_caught_up and not self._best_holds_output):
            self._best = attempt
        return out + splicer.release_all() if is_final else out

    @property
    def _best_holds_output(self) -> bool:
        splicer = self._best.splicer
        return splicer is not None and (splicer.holds_output or self._best.engine.sender.rules.holds_text())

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
        self._reporter.resumed(attempt.step, self._best.engine.output.number)
        head = yield attempt.send
        if not isinstance(head, Head):
            return None if is_drop(head) else False
        if head.status != 200:
            yield CLOSE
            self._refusal = head
            if is_passing_status(head.status):
                return None
            self._may_prefill = False
            return None if attempt.step == "prefill" else False
        if self._rejoin and attempt.step == "rejoin":
            attempt.engine.rejoin(self._rejoin.test_for_repeats())
            self._best = attempt
        try:
            yield from self._read(attempt)
        except Mismatch:
            yield CLOSE
            self._may_replay &= attempt.step != "replay"
            return None
        if attempt.failure:
            return None if self._is_passing(attempt.failure.error) else False
        return True

    def _has_step(self) -> bool:
        if self._rejoin and self._rejoin.point:
            return not self._response_has_failed
        if (
            not self._may_resend
            or not self._delivered.is_known
            or (self._rejoin and self._best.engine.sender.rules.has_opened())
        ):
            return False
        return self._delivered.is_empty or self._can_replay() or self._prefill_text() is not None

    @property
    def _response_has_failed(self) -> bool:
        """Joining again would only repeat the event that says so."""
        return self._best.failure is not None and self._best.failure.is_declared

    def _next_attempt(self) -> Generator[Command, Any, _Attempt | None]:
        if self._rejoin and (point := self._rejoin.point):
            return _Attempt("rejoin", Send(rejoin=point), self._best.engine, None)
        engine = self._first.engine.for_another_attempt()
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
        if not (text and answer and self._prefilling):
            return None
        support = yield from support_of(api, self._prefilling, url, body, self._probes)
        if not support:
            self._may_prefill = False
            return None
        channel, delivered = answer
        owed = self._delivered.texts() | {channel: delivered if support.echoes else delivered[len(text) :]}
        debt = Debt(owed, needs_space=self._delivered.ends_between_words and text == delivered)
        tokens = self._delivered.text_events
        request = self._prefilling.continuing(dict(body), text) | support.form | tokens_left(body, tokens)
        return self._attempt("prefill", Send(request), engine, debt, tokens)

    def _has_used_its_tokens(self) -> bool:
        splicer = self._best.splicer
        if not splicer or self._prefill_text() is None or not splicer.holds_only_text:
            return False
        used = self._delivered.text_events + splicer.waiting_text_events
        return any(left <= 0 for left in tokens_left(self._request.body, used).values())

    # The two ways to end without the server.

    def _end_at_limit(self) -> Events:
        api, events = self._request.api, self._release_best()
        assert self._prefilling  # or there would be no text to prefill
        ending = self._prefilling.ending_at_limit(self._delivered.identity, self._delivered.text_events)
        events += [own_event(event, api) for event in ending]
        if api.shape.ends_with_done:
            events.append(own_done())
        self._reporter.resumed("end at the token limit", self._best.engine.output.number, requests=0)
        return self._deliver(events)

    def _release_best(self) -> Events:
        """All the good text that has not gone out."""
        best = self._best
        events = best.engine.good_text(best.failure)
        return best.splicer.push(events) + best.splicer.release_all() if best.splicer else events
