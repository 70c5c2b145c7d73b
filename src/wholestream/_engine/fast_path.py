"""Take an event that only adds text to the event before it, without parsing it.

Servers repeat every byte of a delta but its text. So once the repairer has passed one such event, and said so with a
`Run`, that event is a template, and only the text of the next needs proof. Saying no is always safe: the event is then
read in full, with the same result.
"""

import json
import re
from collections.abc import Callable
from typing import NamedTuple, Protocol

import msgspec

from wholestream._model import payload
from wholestream._model.events import Event, MoreText, Run
from wholestream._model.frame import Frame
from wholestream._model.json import LINE_SEPARATORS, write
from wholestream._text.carry import REPLACEMENT
from wholestream._wires.wire import Wire

# What else may differ between two such events, and means nothing to us. None can match inside a JSON string.
# The long keys lack their opening quote, since a search is faster when it starts with a rarer byte.
_NOISE = [
    re.compile(rb'obfuscation": ?"\w*"'),  # OpenAI's random padding
    re.compile(rb"\} *\}(?=\r?\n)"),  # Anthropic's
    re.compile(rb'"p": ?"\w*"'),  # that of Bedrock, Cloudflare and DeepSeek
    re.compile(rb'created": ?(?:0|[1-9]\d{0,17})'),
    re.compile(rb'created_at": ?"[\d:.TZ+-]*"'),  # Ollama
    re.compile(rb'"id": ?"chatcmpl-[0-9a-f-]+"'),  # Groq's compound models make one for every chunk
]
_NEEDS_A_RULE = re.compile(f"[{REPLACEMENT}{LINE_SEPARATORS}]")
_KEY_LENGTH = 8  # so many bytes before a text are the end of its key
_NUMBER = re.compile(rb'"sequence_number": ?')
_decode_string = msgspec.json.Decoder(str).decode
_encode = msgspec.json.Encoder().encode


class Template(Protocol):
    """Knows what the next event of a run must look like."""

    def take(self, raw: bytes, /) -> MoreText | None: ...


class _Bytes:
    """The bytes of an event around its text."""

    def __init__(self, parts: list[bytes], run: Run, *, allows_noise: bool) -> None:
        self._keep = run.keep
        self._parts = parts
        self._head, self._tail = parts[0] + b'"', b'"' + parts[-1]
        self._text = slice(len(parts[0]), -len(parts[-1]))
        self._has_copies = len(parts) > 2
        self._noise: list[tuple[re.Pattern[bytes], bytes]] = []  # what has differed so far, and our spelling of it
        self._unused_noise = _NOISE if allows_noise else []

    def take(self, sent: bytes) -> MoreText | None:
        """Takes bytes that are the template around a sound text."""
        raw = sent
        for pattern, spelling in self._noise:
            raw = pattern.sub(spelling, raw, 1)
        if not (raw.startswith(self._head) and raw.endswith(self._tail)):
            return self.take(sent) if self._find_noise(raw) else None
        quoted = raw[self._text]
        if self._has_copies:
            quoted = quoted.partition(self._parts[1])[0]
            if quoted.join(self._parts) != raw:
                return None
        try:
            text: str = _decode_string(quoted)
        except (msgspec.DecodeError, UnicodeDecodeError):
            return None
        if not text or (not text.isascii() and _NEEDS_A_RULE.search(text)):
            return None
        for keep in self._keep:
            keep(text)
        return MoreText(sent, text)

    def _find_noise(self, raw: bytes) -> bool:
        """Whether the bytes differ from the template by a kind of noise that has not differed before."""
        key = self._head[-_KEY_LENGTH:]
        if raw.find(key) < 0 or raw.find(key + b'"') >= 0:  # it has no such text, as at the end of every run
            return False
        own = b'""'.join(self._parts)
        for pattern in self._unused_noise:
            if (found := pattern.search(own)) and found[0] not in raw and pattern.search(raw):
                self._noise.append((pattern, found[0]))
                self._unused_noise = [other for other in self._unused_noise if other is not pattern]
                return True
        return False


class _Numbered:
    """For events that count up. Only the next number matches, so the repairer sees every break."""

    def __init__(self, template: Template, key: bytes, number: int) -> None:
        self._template = template
        self._field = key + b"%d"
        self._own = self._field % number
        self._next = number + 1

    def take(self, raw: bytes) -> MoreText | None:
        renumbered = raw.replace(self._field % self._next, self._own, 1)
        more = self._template.take(renumbered) if renumbered != raw else None
        if more:
            more.raw = raw
            self._next += 1
        return more


class _Repaired(NamedTuple):
    """For a server that has the same fault in every event."""

    template: Template
    parts: list[bytes]  # the repaired event's bytes around its text

    def take(self, raw: bytes) -> MoreText | None:
        more = self.template.take(raw)
        return more and MoreText(write(more.text).encode().join(self.parts), more.text)


class _InFrames(NamedTuple):
    """For a wire on which another text changes a frame's length and checksums too. The template is of its data."""

    template: Template
    usual_frame: Callable[[bytes], Frame | None]

    def take(self, raw: bytes) -> MoreText | None:
        frame = self.usual_frame(raw)
        more = self.template.take(frame.data) if frame and frame.data else None
        if more:
            more.raw = raw
        return more


def template_of(frame: Frame, event: Event, run: Run, wire: Wire) -> Template | None:
    """A frame went out as an event that begins a run. There is a template if the place of its text is certain."""
    sent = frame.data or b"" if frame.is_binary else frame.raw
    parts = sent.split(_encode(run.text))
    if len(parts) == 1:
        parts = sent.split(json.dumps(run.text).encode())  # the server may escape all but ASCII
    # With neither an escape nor anything but ASCII in the rest, the text cannot be there in another spelling.
    rest = b"".join(parts)
    is_certain = len(parts) == run.copies + 1 and rest.isascii() and payload.BACKSLASH not in rest
    if not (is_certain and wire.allows_template(frame.raw)):
        return None

    if frame.is_binary:
        return _InFrames(_Bytes(parts, run, allows_noise=True), wire.usual_frame) if event.raw else None
    if event.raw is None:  # what goes out is fixed, so nothing else may vary in what comes in
        repaired = wire.write_anew(event).split(write(run.text).encode())
        fits = len(repaired) == len(parts) and run.number is None
        return _Repaired(_Bytes(parts, run, allows_noise=False), repaired) if fits else None
    template = _Bytes(parts, run, allows_noise=True)
    if run.number is None:
        return template
    keys = _NUMBER.findall(rest)
    return _Numbered(template, keys[0], run.number) if len(keys) == 1 else None
