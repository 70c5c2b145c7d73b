"""Get the server's body out of a file, as people really save one. What has been changed beyond that is refused."""

import codecs
import re

from wholestream._cli.output import CommandError
from wholestream._wires import amazon
from wholestream._wires.sse import SSE
from wholestream._wires.wire import Damaged

_BLANK_LINES = re.compile(rb"(?:[ \t]*[\r\n])*+")
_HTTP_HEAD = re.compile(rb"(?:\xef\xbb\xbf)?\s*HTTP/[\d.]+ (\d{3}).*?(?:\r*\n\r*\n|\r\r|\Z)", re.DOTALL)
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
    head = _HTTP_HEAD.match(capture)
    if is_amazons(body := capture[head.end() if head else 0 :]):  # any change to its bytes would break a checksum
        return body, int(head[1]) if head else 200
    if capture.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)) or b"\0" in capture[:2]:
        raise CommandError(
            f"{name} is binary, or UTF-16 as PowerShell's `>` saves it, so it holds no events; {_USE_CURL}"
        )
    for cause, pattern in _MIXED_IN.items():
        if re.search(b"%s(?:%s)" % (_LINE_START, pattern), capture):
            raise CommandError(f"{name} {cause}; {_USE_CURL}")
    position, status = 0, 200
    while head := _HTTP_HEAD.match(capture, position):  # a proxy or a redirect adds one more
        position, status = head.end(), int(head[1])
    blank = _BLANK_LINES.match(capture, position)
    body = capture[blank.end() if blank else position :]
    if not body.removeprefix(codecs.BOM_UTF8).strip():
        raise CommandError(f"{name} is empty" + (f" after its headers (HTTP {status})" if position else ""))
    if body.startswith(b"\x1f\x8b"):
        raise CommandError(f"{name} is compressed with gzip; capture it again with `curl --compressed`")
    return _with_blank_line(_without_trailing_spaces(body)), status


def is_amazons(body: bytes) -> bool:
    try:
        return amazon.wire_of(body) is not None
    except Damaged:
        return False


def _without_trailing_spaces(body: bytes) -> bytes:
    """A terminal pads its lines. Spaces after JSON do no harm, so a line of data keeps them."""
    lines = []
    for line in body.splitlines(keepends=True):
        text = line.rstrip(b"\r\n")
        lines.append(line if text.startswith(b"data:") else text.rstrip(b" \t") + line[len(text) :])
    return b"".join(lines)


def _with_blank_line(body: bytes) -> bytes:
    """An editor or a shell drops the line breaks at the end of a file. An event that is itself cut stays so."""
    text = body.rstrip(b"\r\n")
    last = text.splitlines()[-1]
    if not last.startswith(b"data:") or len(body[len(text) :].splitlines()) > 1:
        return body
    if SSE.read(last.removeprefix(b"data:").strip()).unreadable:
        return body
    return text + (b"\r\n" if b"\r\n" in body else b"\n") * 2
