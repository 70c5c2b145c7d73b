"""Read a captured body through the engine, and keep the place of each fault."""

import re
from collections import Counter
from collections.abc import Collection
from dataclasses import dataclass, field

from wholestream._apis import api_of_event
from wholestream._apis.base import obj
from wholestream._apis.parse_error import PARSE_ERROR
from wholestream._cli.advice import ADVICE
from wholestream._deltas.builder import Builder
from wholestream._engine.stream import Engine
from wholestream._engine.unstreamed import mend_reply
from wholestream._model.deltas import Pending
from wholestream._model.errors import code_of
from wholestream._model.options import DEFAULTS, Options, resolve
from wholestream._model.reply import Reply
from wholestream._model.report import KEPT_REPAIRS, Repair, Reporter
from wholestream._sse import payload
from wholestream._sse.frame import BOM
from wholestream._text.printable import printable

_SUSPICIOUS = re.compile(
    r"[\udc80-\udcff\ufffd\ufeff\x00-\x09\x0b\x0c\x0e-\x1f]|\\u[dD][89a-fA-F]|\\u[fF]{3}[dD]|\}(?=data:|\{)"
)
_AROUND = 36  # characters on each side


@dataclass
class Fault:
    kind: str
    event: int
    channel: str | None
    repaired: bool
    bytes: str
    advice: str
    message: str | None = None


@dataclass
class Examination:
    api: str | None = None
    streamed: bool = True
    events: int = 0
    replies: list[Reply] = field(default_factory=list)
    faults: list[Fault] = field(default_factory=list)  # the first 100, and the error
    counts: Counter[str] = field(default_factory=Counter)
    repaired: bytes = b""

    def add(self, kind: str, event: int, raw: bytes, *, channel: str | None = None, repaired: bool = True) -> None:
        self.counts[kind] += 1
        if len(self.faults) < KEPT_REPAIRS or self.counts[kind] == 1:
            self.faults.append(Fault(kind, event, channel, repaired, _around_fault(raw), ADVICE[kind]))

    def add_repair(self, repair: Repair, raw: bytes) -> None:
        self.add(repair.kind, repair.event, raw, channel=repair.channel, repaired=not repair.lost)


def examine(body: bytes, *, api: str | None = None, fix: Collection[str] = (), streamed: bool = False) -> Examination:
    """Unless `streamed` is certain, a body that is one JSON reply is taken for an unstreamed one."""
    settings = resolve({"fix": fix})
    whole = [] if streamed or not body.lstrip(BOM).lstrip().startswith(b"{") else payload.read(body.lstrip(BOM)).values
    if whole and whole[1:] in ([], [payload.DONE]) and (reply_api := api_of_event(obj(whole[0]))):
        return _examine_reply(body, api or reply_api, settings)
    result = _examine_stream(body, api, settings)
    return _examine_stream(body, "other", settings) if result.api == "other" != api else result


def _examine_reply(body: bytes, api: str, settings: Options) -> Examination:
    result = Examination(api, streamed=False, events=1)
    result.repaired = mend_reply(body, settings, api, Reporter(lambda repair: result.add_repair(repair, body)))
    result.replies = _examine_stream(result.repaired.replace(b"\n", b" ").replace(b"\r", b" "), api, DEFAULTS).replies
    return result


def _examine_stream(body: bytes, api: str | None, settings: Options) -> Examination:
    result, deltas, builder, out = Examination(), Pending(), Builder(), bytearray()
    reporter = Reporter(lambda repair: result.add_repair(repair, engine.mender.frame.raw))
    engine = Engine(settings, api, reporter, deltas)
    for line in [*body.splitlines(keepends=True), None]:
        muted = engine.mender.muted
        out += engine.finish() if line is None else engine.feed(line)
        if engine.mender.muted > muted:
            result.add("heartbeat", reporter.event, engine.mender.frame.raw)
        for delta in deltas:
            builder.add(delta)
        deltas.clear()
        if engine.stopped:
            break

    if error := reporter.report.error:
        result.add(code_of(error), reporter.event, b"", repaired=False)
        place = body[-4 * _AROUND :] if code_of(error) == "truncated" else engine.mender.frame.raw[: 4 * _AROUND]
        result.faults[-1].bytes = printable(place.decode("utf-8", "surrogateescape"))
        result.faults[-1].message = str(error)
        if PARSE_ERROR in str(error) and "parse_error" not in settings["fix"]:
            result.faults[-1].advice = ADVICE["parse_error"]
    result.api, result.events, result.repaired = engine.mender.api_name, reporter.event, bytes(out)
    result.replies = builder.replies()
    return result


def _around_fault(raw: bytes) -> str:
    text = raw.decode("utf-8", "surrogateescape")
    found = _SUSPICIOUS.search(text) or re.search(r'"(?:tool_calls|content|delta|choices)"', text)
    start = max(found.start() - _AROUND, 0) if found else 0
    end = start + 2 * _AROUND
    return "…" * (start > 0) + printable(text[start:end]) + "…" * (end < len(text))
