"""What must hold for any bytes at all. The property tests and the fuzzer share it."""

import json
import re
from contextlib import suppress
from itertools import pairwise

import wholestream


def cut_at(body, points):
    return [body[start:end] for start, end in pairwise([0, *sorted(p % (len(body) + 1) for p in points), len(body)])]


def outcome(reads, **options):
    seen, error = [], None
    reader = wholestream.deltas(reads, **options)
    try:
        seen.extend(reader)
    except wholestream.StreamError as raised:
        error = type(raised)
    assert not re.search(r"[\x00-\x1f\x7f-\x9f\ud800-\udfff]", str(reader.report.error))
    for reply in reader.replies:
        try:
            json.dumps(reply.to_message(), ensure_ascii=False).encode()
        except ValueError as refusal:
            assert "tool call" in str(refusal)  # noqa: PT017
    for delta in seen:
        texts = [getattr(delta, name, None) or "" for name in ("text", "arguments", "name", "id", "reason")]
        "".join(texts).encode()
        assert getattr(delta, "text", None) != ""
    return repr(seen), error


def has_two_types_for_one_item(out):
    """In Responses. An event for such an id or call id could mean either item, so each pass may choose another."""
    types = {}
    for line in re.findall(rb'^data: (.*"response\.output_item\..*)', out, re.MULTILINE):
        with suppress(ValueError, LookupError, TypeError, AttributeError):
            item = json.loads(line)["item"]
            for name in filter(None, (item.get("id"), item.get("call_id"))):
                types.setdefault(str(name), set()).add(str(item.get("type")))
    return any(len(kinds) > 1 for kinds in types.values())


def check(body, points, **options):
    reads = cut_at(body, points)
    repairs = []
    pieces = list(wholestream.repair(reads, on_repair=repairs.append, **options))
    out = b"".join(pieces)
    for piece in () if out.startswith(b"\0") else pieces:  # Amazon's frames are not text
        piece.decode()
    # When an event that ends in CR stops the stream, the LF after it may or may not have been read.
    whole = b"".join(wholestream.repair([body], **options))
    assert out.replace(b"\r\n", b"\r") == whole.replace(b"\r\n", b"\r"), "the cuts matter"

    if options.get("api") != "other":
        assert outcome(reads, **options) == outcome([body], **options), "the cuts matter to the iterators"
    # A second pass cannot tell our U+FFFD from a server's, and weighs it against the token bytes beside it.
    new_evidence = b'"bytes"' in body and any(repair.kind in ("invalid_bytes", "lone_surrogate") for repair in repairs)
    looks_binary = out.startswith(b"\0") and not body.startswith(
        b"\0"
    )  # a stray line has gone out ahead of an event that had to wait
    # A stream that contradicts itself has no right form, and each pass can only choose one.
    contradicts_itself = b'"malformed"' in out or any(r.kind in ("broken_call", "text_mismatch") for r in repairs)
    contradicts_itself = contradicts_itself or has_two_types_for_one_item(out)
    # Nor can it tell an item's id that we have supplied from a server's, which it would keep.
    added, done = (re.findall(rb'output_item\.%s".*?"id":"(.*?)"' % step, out) for step in (b"added", b"done"))
    has_our_id = any(item_id.startswith(b"msg_") and item_id not in done[:1] for item_id in added if done)
    new_evidence = new_evidence or (has_our_id and any(repair.kind == "structure" for repair in repairs))
    has_half_call = b"inside the arguments of the tool call" in out  # the iterators mark it, and do not fail
    if options.keys() == {"api"} and options["api"] and not (new_evidence or looks_binary or contradicts_itself):
        assert b"".join(wholestream.repair([out], **options)) == out, "a second repair changes more"
        if options["api"] != "other" and not has_half_call:
            assert outcome([out], **options) == outcome([body], **options), "the iterators and repair disagree"
