"""Get the server's body out of a file, as people really save one. What has been changed beyond that is refused."""

import codecs
import re

from wholestream._cli.output import CommandError
from wholestream._wires import amazon
from wholestream._wires.sse import SSE
from wholestream._wires.wire import Damaged

_BLANK_LINES = re.compile(rb"(?:[ \t]*[\r\n])*+")
_HTTP_HEAD = re.compile(rb"(?:\xef\xbb\xbf)?\s*HTTP/[\d.]+ (\d{3}).*?(?:\r*\n\r*\n|\r\r|\Z)", re.DOTALL)
_GZIP = b"\x1f\x8b"
_USE_CURL = "capture it again with `curl -sS -o FILE`"
_LINE_START = rb"(?:\A|[\r\n])(?:\xef\xbb\xbf)?"
# Each tool writes its own lines in the middle of the server's, so taking them out again would be a guess.
_CURL_TRACE = rb"\* {1,3}(?:Trying|Connected|Host|Connection|Request completely)|> (?:POST|GET) /|< HTTP/|== Info:"
_CURL_METER = rb" {0,4}% Total +% Received| {0,2}(?:\d{1,3} +[\d.]+[kMG]? +){3}\d|#=#=#"
_CASSETTE = rb'\w{0,5}interactions:|[{ ]{1,5}"(?:\w{0,5}interactions|log)": ?[\[{\s]{1,30}"(?:request|version)"'
_MIXED_IN = {
    "holds the trace of `curl -v` or `--trace`": _CURL_TRACE,
    "holds curl's progress meter, as `2>&1` saves it": _CURL_METER,
    "is a VCR cassette or a HAR file, in which the body is quoted": _CASSETTE,
}


def body_of(capture: bytes, name: str) -> tuple[bytes, int]:
    """The body without what curl or an editor put around it, and the HTTP status."""
    binary = _amazons_body_in(capture)
    if binary:
        return binary
    _refuse_if_changed(capture, name)

    position = 0
    status = 200
    while head := _HTTP_HEAD.match(capture, position):  # a proxy or a redirect adds one more
        position = head.end()
        status = int(head[1])
    has_head = position > 0
    blank_lines = _BLANK_LINES.match(capture, position)
    if blank_lines:
        position = blank_lines.end()
    body = capture[position:]

    if not body.removeprefix(codecs.BOM_UTF8).strip():
        if has_head:
            raise CommandError(f"{name} is empty after its headers (HTTP {status})")
        raise CommandError(f"{name} is empty")
    if body.startswith(_GZIP):
        raise CommandError(f"{name} is compressed with gzip; capture it again with `curl --compressed`")
    return _with_blank_line(_without_trailing_spaces(body)), status


def _amazons_body_in(capture: bytes) -> tuple[bytes, int] | None:
    """Amazon's event stream and its status. It is not tidied, since any change to its bytes would break a checksum."""
    body = capture
    status = 200
    head = _HTTP_HEAD.match(capture)
    if head:
        body = capture[head.end() :]
        status = int(head[1])
    if is_amazons(body):
        return body, status
    return None


def _refuse_if_changed(capture: bytes, name: str) -> None:
    if capture.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)) or b"\0" in capture[:2]:
        raise CommandError(
            f"{name} is binary, or UTF-16 as PowerShell's `>` saves it, so it holds no events; {_USE_CURL}"
        )
    for cause, pattern in _MIXED_IN.items():
        if re.search(b"%s(?:%s)" % (_LINE_START, pattern), capture):
            raise CommandError(f"{name} {cause}; {_USE_CURL}")


def is_amazons(body: bytes) -> bool:
    """Whether a body is in Amazon's binary event stream."""
    try:
        return amazon.wire_of(body) is not None
    except Damaged:
        return False


def _without_trailing_spaces(body: bytes) -> bytes:
    """Take off the padding that a terminal adds. Spaces after JSON do no harm, so a line of data keeps them."""
    lines = []
    for line in body.splitlines(keepends=True):
        if line.startswith(b"data:"):
            lines.append(line)
        else:
            text = line.rstrip(b"\r\n")
            line_break = line[len(text) :]
            lines.append(text.rstrip(b" \t") + line_break)
    return b"".join(lines)


def _with_blank_line(body: bytes) -> bytes:
    """Put back the final line breaks, which an editor or a shell drops. An event that is itself cut stays so."""
    text = body.rstrip(b"\r\n")
    last_line = text.splitlines()[-1]
    final_breaks = body[len(text) :].splitlines()
    if not last_line.startswith(b"data:") or len(final_breaks) > 1:
        return body
    data = last_line.removeprefix(b"data:").strip()
    if SSE.read(data).unreadable:
        return body
    line_break = b"\r\n" if b"\r\n" in body else b"\n"
    return text + line_break + line_break
