"""Read the fields in one block of server-sent events."""

import codecs
import re
from functools import lru_cache

from wholestream._model import payload
from wholestream._model.frame import Frame

BOM = codecs.BOM_UTF8
FIELDS = (b"data", b"event", b"id", b"retry", b"")  # a comment is a field without a name

# A precaution: no real server has been seen to send these.
_BEFORE_FIELD = BOM + b" \t"  # the SDK would take the line for an unknown field, and skip its text
_CR = ord("\r")
_LONGEST_USUAL_NAME = 100  # bytes, with the rest of its line
_NAME_LINE = re.compile(rb"event: ([ -~]+)\r?\n")
_LINE = re.compile(rb"[^\r\n]+")

# A gateway that drops line breaks leaves the next event's fields in this one's data.
GLUE = payload.Glue(
    between_values=re.compile(r"(?:\s+|data:|(?:event:|id:|retry:|:).*?(?=data:|\n|\Z))*+"),
    end_of_scalar=re.compile(r"[ \t]*(?:data:|\n|\Z)"),
)


def field_of(line: bytes) -> tuple[bytes, bytes]:
    field, _, value = line.partition(b":")
    return field, value.removeprefix(b" ")


def parse_usual(raw: bytes) -> Frame | None:
    """The frame, if these bytes are one event in the usual form: perhaps a name, one line of data, a blank line."""
    head, _, rest = raw.partition(b"data: ")
    data, _, end = rest.partition(b"\n")
    if end != b"\n" and end != b"\r\n":
        return None
    if _CR in data:
        data, _, rest = data.partition(b"\r")
        if rest:
            return None
    if not head:
        return Frame(raw, b"", data, True, True)
    name = _name_in(head) if len(head) < _LONGEST_USUAL_NAME else None
    return Frame(raw, name, data, True) if name else None


@lru_cache(maxsize=256)
def _name_in(line: bytes) -> bytes | None:
    found = _NAME_LINE.fullmatch(line)
    return found[1] if found else None


def parse(raw: bytes, *, flawed: bool = False, cut: bool = False) -> Frame:
    """Read a block's fields. An `error:` field or bare JSON stands in for missing data."""
    if usual := parse_usual(raw):
        usual.flawed, usual.is_usual = flawed, not flawed
        return usual

    frame = Frame(raw, flawed=flawed or raw.startswith(BOM), cut=cut)
    data, fields, stray = bytearray(), bytearray(), bytearray()
    for match in _LINE.finditer(raw.removeprefix(BOM)):
        line = match[0]
        field, value = field_of(line)
        if field.lstrip(_BEFORE_FIELD) == b"data":
            data += value + b"\n"
            frame.flawed |= field != b"data"
        elif field == b"event":
            frame.name = value
        elif field in FIELDS:
            fields += line + b"\n"
        else:
            stray += line + b"\n"

    frame.extras, frame.stray = bytes(fields), bytes(stray).strip()
    field, value = field_of(frame.stray)
    if data:
        frame.data = bytes(data[:-1])
        if frame.stray:
            _rejoin_broken_json(frame)
    elif field == b"error" and value not in (b"", b"null"):
        frame.name, frame.data, frame.stray, frame.flawed = b"error", value, b"", True
    elif starts_json(frame.stray):
        frame.data, frame.stray, frame.flawed, frame.bare = frame.stray, b"", True, True

    frame.only_data = b"data: " in raw and not (frame.name or frame.extras or frame.stray)
    if frame.data is None:
        frame.is_comment = raw.startswith(b":") and not frame.flawed
        frame.is_empty_event = bool(frame.name) or has_field(frame, b"id") or has_field(frame, b"retry")
    return frame


def _rejoin_broken_json(frame: Frame) -> None:
    """After a raw line break in the data, the rest of its JSON looks like other fields."""
    whole = frame.raw.partition(b"data:")[2].rstrip()
    if payload.read(frame.data or b"", GLUE).unreadable and not payload.read(whole, GLUE).unreadable:
        frame.data, frame.flawed = whole, True


def has_field(frame: Frame, name: bytes) -> bool:
    return any(field_of(line)[0] == name for line in frame.extras.splitlines())


def starts_json(line: bytes) -> bool:
    return line.lstrip().startswith((b"{", b"[{"))
