"""Prove that an event only adds text to the event before it, so that its bytes can go out unparsed.

Servers repeat every byte of a delta but its text. So once the repairer has passed one such event, that event
is a template, and only the text of the next needs proof. Saying no is always safe: the event is then read in
full, with the same result.
"""

import json
import re
from typing import NamedTuple

import msgspec

from wholestream._model import payload
from wholestream._model.events import Run
from wholestream._model.json import write
from wholestream._text.carry import REPLACEMENT

# What else may differ between two such events, and means nothing to us. None can match inside a JSON string.
# The long keys lack their opening quote, since a search is faster when it starts with a rarer byte.
_NOISE = [
    re.compile(rb'obfuscation": ?"\w*"'),  # OpenAI's random padding
    re.compile(rb'"p": ?"\w*"'),  # the same, from Cloudflare and DeepSeek
    re.compile(rb'created": ?(?:0|[1-9]\d{0,17})'),
    re.compile(rb'"id": ?"chatcmpl-[0-9a-f-]+"'),  # Groq's compound models make one for every chunk
    re.compile(rb"\} *\}(?=\r?\n)"),  # Anthropic's random padding
]
_KEY_LENGTH = 8  # so many bytes before a text are the end of its key
_NUMBER = re.compile(rb'"sequence_number": ?')
_decode_string = msgspec.json.Decoder(str).decode
_encode = msgspec.json.Encoder().encode


class Template:
    """The bytes of an event around its text."""

    def __init__(self, parts: list[bytes]) -> None:
        self._parts = parts
        self._head, self._tail = parts[0] + b'"', b'"' + parts[-1]
        self._text = slice(len(parts[0]), -len(parts[-1]))
        self._has_copies = len(parts) > 2
        self._noise: list[tuple[re.Pattern[bytes], bytes]] = []  # what has differed so far, and our spelling of it
        self._unused_noise = _NOISE

    def text_of(self, raw: bytes) -> str | None:
        """The text, if these bytes are the template around a sound one."""
        for pattern, spelling in self._noise:
            raw = pattern.sub(spelling, raw)
        if not (raw.startswith(self._head) and raw.endswith(self._tail)):
            return Template.text_of(self, raw) if self._find_noise(raw) else None
        quoted = raw[self._text]
        if self._has_copies:
            quoted = quoted.partition(self._parts[1])[0]
            if quoted.join(self._parts) != raw:
                return None
        try:
            text: str = _decode_string(quoted)
        except (msgspec.DecodeError, UnicodeDecodeError):
            return None
        return text if text and REPLACEMENT not in text else None

    def forbid_noise(self) -> None:
        self._unused_noise = []

    def _find_noise(self, raw: bytes) -> bool:
        """Whether the bytes differ from the template by a kind of noise that has not differed before."""
        if raw.find(self._head[-_KEY_LENGTH:]) < 0:  # it is another kind of event, as at the end of every run
            return False
        own = b'""'.join(self._parts)
        for pattern in self._unused_noise:
            if (found := pattern.search(own)) and found[0] not in raw and pattern.search(raw):
                self._noise.append((pattern, found[0]))
                self._unused_noise = [other for other in self._unused_noise if other is not pattern]
                return True
        return False


class NumberedTemplate(Template):
    """A template for events that count up. Only the next number matches, so the repairer sees every break."""

    def __init__(self, parts: list[bytes], key: bytes, number: int) -> None:
        super().__init__(parts)
        self._field = key + b"%d"
        self._own = self._field % number
        self._next = number + 1

    def text_of(self, raw: bytes) -> str | None:
        renumbered = raw.replace(self._field % self._next, self._own, 1)
        text = Template.text_of(self, renumbered) if renumbered != raw else None
        if text:
            self._next += 1
        return text


class Rewrite(NamedTuple):
    """For a server that has the same fault in every event: what comes in around the text, and what goes out."""

    template: Template
    name: bytes
    parts: list[str]


def rewrite_of(raw: bytes, name: bytes, data: str, run: Run) -> Rewrite | None:
    """`data` is what the event was repaired to. Noise is not allowed for, since it would have to go out too."""
    template, parts = template_of(raw, run), data.split(write(run.text))
    if not template or run.number is not None or len(parts) != run.copies + 1:
        return None
    template.forbid_noise()
    return Rewrite(template, name, parts)


def template_of(raw: bytes, run: Run) -> Template | None:
    """Cut an event's bytes around its text, if the place of the text is certain."""
    parts = raw.split(_encode(run.text))
    if len(parts) == 1:
        parts = raw.split(json.dumps(run.text).encode())  # the server may escape all but ASCII
    # With neither an escape nor anything but ASCII in the rest, the text cannot be there in another spelling.
    rest = b"".join(parts)
    certain = len(parts) == run.copies + 1 and rest.isascii() and payload.BACKSLASH not in rest
    if not (certain and raw.endswith(b"\n")):
        return None
    if run.number is None:
        return Template(parts)
    keys = _NUMBER.findall(rest)
    return NumberedTemplate(parts, keys[0], run.number) if len(keys) == 1 else None
