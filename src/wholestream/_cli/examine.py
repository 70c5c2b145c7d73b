"""Read a captured body through the engine, and keep the place of each fault."""

import re
from codecs import BOM_UTF8
from collections import Counter
from collections.abc import Collection
from dataclasses import dataclass, field

from wholestream._apis import APIS, api_of_event
from wholestream._apis.api import Api
from wholestream._apis.chat.parse_error import PARSE_ERROR
from wholestream._cli.advice import ADVICE
from wholestream._cli.captures import is_amazons
from wholestream._deltas.builder import Builder
from wholestream._engine.detect import Brief
from wholestream._engine.engine import Engine
from wholestream._engine.translator import StreamTranslator
from wholestream._engine.whole_reply import repair_whole_reply
from wholestream._model import payload
from wholestream._model.errors import code_of
from wholestream._model.events import Event, MoreText
from wholestream._model.json import obj
from wholestream._model.options import resolve
from wholestream._model.repairs import UNUSABLE_CALLS, Repair
from wholestream._model.reply import Reply, StreamError
from wholestream._model.report import KEPT_REPAIRS
from wholestream._model.request import Request
from wholestream._model.transcript import Transcript
from wholestream._text.printable import printable
from wholestream._wires.lines import LINES
from wholestream._wires.sse import SSE

_SUSPICIOUS = re.compile(
    r"[\udc80-\udcff\ufffd\ufeff\x00-\x09\x0b\x0c\x0e-\x1f]|\\u[dD][89a-fA-F]|\\u[fF]{3}[dD]|\}(?=data:|\{)"
)
_AROUND = 36  # characters on each side


@dataclass
class Fault:
    """One fault, as the command shows it."""

    kind: str
    event: int
    channel: str | None
    repaired: bool
    bytes: str
    advice: str
    message: str | None = None


@dataclass
class Examination:
    """All that was found in one body."""

    api: str | None = None
    streamed: bool = True
    events: int = 0
    replies: list[Reply] = field(default_factory=list)
    faults: list[Fault] = field(default_factory=list)  # the first 100, and the error
    warnings: list[Fault] = field(default_factory=list)  # what is legal, but may well do harm
    counts: Counter[str] = field(default_factory=Counter)
    repaired: bytes = b""

    def add(self, kind: str, event: int, raw: bytes, *, channel: str | None = None, repaired: bool = True) -> None:
        self.counts[kind] += 1
        if len(self.faults) < KEPT_REPAIRS or self.counts[kind] == 1:
            self.faults.append(Fault(kind, event, channel, repaired, _around_fault(raw), ADVICE[kind]))

    def add_repair(self, repair: Repair, raw: bytes) -> None:
        if repair.kind == "empty_reply":  # a model may mean it
            self.warnings.append(Fault(repair.kind, repair.event, None, False, _around_fault(raw), ADVICE[repair.kind]))
            return
        self.add(
            repair.kind,
            repair.event,
            raw,
            channel=repair.channel,
            repaired=not repair.lost and repair.kind not in UNUSABLE_CALLS,
        )

    def add_event(self, event: Event | MoreText, engine: Engine) -> None:
        for repair in event.repairs:
            self.add_repair(repair, engine.last_read)
        if type(event) is Event and event.kind == "muted":
            self.add("heartbeat", engine.event_count, engine.last_read)

    def add_error(self, error: StreamError, event: int, raw: bytes) -> None:
        kind, shown = code_of(error), printable(raw.decode("utf-8", "surrogateescape"))
        self.counts[kind] += 1
        self.faults.append(Fault(kind, event, None, False, shown, ADVICE[kind], str(error)))


def examine(body: bytes, *, api: str | None = None, fix: Collection[str] = (), streamed: bool = False) -> Examination:
    """Unless `streamed` is certain, a body that is one JSON reply is taken for an unstreamed one."""
    fix = [*fix, "leaked_calls"]  # without a request's tools, that only looks for them
    reply_api = None if streamed else _api_of_reply(body)
    if reply_api and api != "other":
        return _examine_reply(body, APIS[api] if api else reply_api, fix)
    result = _examine_stream(body, api, fix)
    if result.api == "other" and api != "other":
        return _examine_foreign(body, fix)
    if result.api == "chat" and "chunk_shape" not in fix:
        shaped = _examine_stream(body, api, [*fix, "chunk_shape"])
        result.warnings += [fault for fault in shaped.faults if fault.kind == "chunk_shape"]
    return result


def _examine_foreign(body: bytes, fix: Collection[str]) -> Examination:
    """Amazon's frames show a cut or damage whatever they carry, and the option `other` would not look for them."""
    result = _examine_stream(body, None if is_amazons(body) else "other", fix, insists=False)
    result.api = "other"
    return result


def _api_of_reply(body: bytes) -> Api | None:
    body = body.lstrip(BOM_UTF8)
    values = SSE.read(body).values if body.lstrip().startswith(b"{") else []
    api = api_of_event(obj(values[0])) if values and values[1:] in ([], [payload.DONE]) else None
    is_one_line_of_more = api and api.comes_on(LINES) and not api.is_reply(values[0])
    return None if is_one_line_of_more else api


def _examine_reply(body: bytes, api: Api, fix: Collection[str]) -> Examination:
    result = Examination(api.name, streamed=False, events=1)
    result.repaired, repairs = repair_whole_reply(body, Brief(resolve({"fix": fix}), Request()), api)
    for repair in repairs:
        result.add_repair(repair, body)
    on_one_line = result.repaired.replace(b"\n", b" ").replace(b"\r", b" ")
    result.replies = _examine_stream(on_one_line, api.name, ()).replies
    return result


def _examine_stream(body: bytes, api: str | None, fix: Collection[str], *, insists: bool = True) -> Examination:
    """The body is fed a line at a time, so that the engine's latest frame is the one that a fault is in."""
    options = resolve({"api": api, "fix": fix})
    engine = Engine(Brief(options, Request(), needs_text=True, refuses_foreign=insists and api != "other"))
    translator = StreamTranslator(engine.api)
    result = Examination()
    builder = Builder()
    out = bytearray()
    error = None
    for line in [*body.splitlines(keepends=True), None]:
        events, failure = engine.finish() if line is None else engine.feed(line)
        if failure:
            error = failure.error
            events += engine.give_up(failure) + failure.notice
        out += engine.write(events)
        for event in events:
            result.add_event(event, engine)
            builder.waiting += translator.deltas_of(event)
        if engine.is_stopped:
            break

    if error:
        place = body[-4 * _AROUND :] if code_of(error) == "truncated" else engine.last_read[: 4 * _AROUND]
        result.add_error(error, engine.event_count, place)
        if PARSE_ERROR in str(error) and "parse_error" not in fix:
            result.faults[-1].advice = ADVICE["parse_error"]
    result.api = engine.api_name
    result.events = engine.event_count
    result.repaired = bytes(out)
    excerpt = Transcript().so_far(translator.api)  # the command shows no native form
    for choice in range(builder.choices):
        result.replies.append(builder.reply(choice, translator.api, excerpt, translator.translator.identity))
    return result


def _around_fault(raw: bytes) -> str:
    text = raw.decode("utf-8", "surrogateescape")
    found = _SUSPICIOUS.search(text) or re.search(r'"(?:tool_calls|content|delta|choices)"', text)
    start = max(found.start() - _AROUND, 0) if found else 0
    end = start + 2 * _AROUND
    before = "…" if start > 0 else ""
    after = "…" if end < len(text) else ""
    return before + printable(text[start:end]) + after
