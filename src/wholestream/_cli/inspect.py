"""`wholestream inspect`: the reply and the faults in a captured body."""

import re
import sys
from argparse import Namespace
from dataclasses import asdict
from pathlib import Path
from typing import Any

from wholestream._cli.captures import body_of, is_amazons
from wholestream._cli.examine import Examination, examine
from wholestream._cli.output import CommandError, plural, print_json, shown
from wholestream._model.reply import Reply
from wholestream._text.printable import quote

_SHOWN_OF_A_KIND = 5
_LONGEST_TEXT = 2000  # characters that are shown
_DATA_LINE = re.compile(rb"(?:\A|[\r\n])data:")
_EXIT_STATUSES = {"healthy": 0, "faulty": 1, "unknown": 2}


def run(args: Namespace) -> int:
    if args.file == "-":
        name = "standard input"
        capture = sys.stdin.buffer.read()
    else:
        name = args.file
        capture = Path(args.file).read_bytes()
    body, status = body_of(capture, name)
    result = examine(body, api=args.api, fix=args.fix)

    states_an_error = "server_error" in result.counts or "parse_error" in result.counts
    if status >= 300 and not states_an_error:
        raise CommandError(f"{name} is an HTTP {status} response, not a reply: {quote(body.strip())}")
    if not _is_stream_or_reply(body, result):
        raise CommandError(f"{name} holds no server-sent events and no LLM reply; it starts: {quote(body, 80)}")

    if args.output:
        args.output.write_bytes(result.repaired)
    verdict = _verdict_of(result, args.api)
    if args.json:
        print_json(_as_json(result, verdict))
    else:
        _print(result, verdict)
    return _EXIT_STATUSES[verdict]


def _is_stream_or_reply(body: bytes, result: Examination) -> bool:
    if is_amazons(body):
        return True
    if not result.events:
        return False
    return result.api != "other" or _DATA_LINE.search(body) is not None


def _verdict_of(result: Examination, named_api: str | None) -> str:
    if result.faults:
        return "faulty"
    # With `--api other`, the user has asked about nothing but the framing and the UTF-8.
    if result.api == "other" and named_api != "other":
        return "unknown"
    return "healthy"


def _as_json(result: Examination, verdict: str) -> dict[str, Any]:
    replies = [] if result.api == "other" else result.replies
    return {
        "verdict": verdict,
        "api": result.api,
        "streamed": result.streamed,
        "events": result.events,
        "replies": [_reply_as_json(reply) for reply in replies],
        "counts": result.counts,
        "faults": [asdict(fault) for fault in result.faults],
        "warnings": [asdict(warning) for warning in result.warnings],
    }


def _reply_as_json(reply: Reply) -> dict[str, Any]:
    calls = [{"id": call.id, "name": call.name, "arguments": call.arguments} for call in reply.tool_calls]
    return {
        "reasoning": reply.reasoning,
        "text": reply.text,
        "refusal": reply.refusal,
        "tool_calls": calls,
        "finish_reason": reply.finish_reason,
    }


def _print(result: Examination, verdict: str) -> None:
    _print_replies(result)
    for kind in result.counts:
        _print_faults(result, kind)
    for warning in result.warnings:
        print(f"\n{warning.kind}: a warning")
        print(f"  event {warning.event}: {warning.bytes}")
        print(f"  Next: {warning.advice}")
    print(f"\n{_conclusion(result, verdict)}")


def _print_replies(result: Examination) -> None:
    events = plural(result.events, "event")
    if result.api == "other":
        print(f"{events} of no known LLM API; only their framing and UTF-8 were checked")
        return
    api = result.api if result.api else "unknown API"
    form = events if result.streamed else "not streamed"
    print(f"{api}, {form}")
    for choice, reply in enumerate(result.replies):
        label = f"choice {choice} " if len(result.replies) > 1 else ""
        _print_reply(reply, label)


def _print_reply(reply: Reply, label: str) -> None:
    if reply.reasoning:
        print(f"  {label}reasoning: {shown(reply.reasoning, _LONGEST_TEXT)}")
    print(f"  {label}text: {shown(reply.text, _LONGEST_TEXT)}")
    if reply.refusal:
        print(f"  {label}refusal: {shown(reply.refusal, _LONGEST_TEXT)}")
    for call in reply.tool_calls:
        print(f"  {label}tool call: {quote(call.name)}({quote(call.arguments, _LONGEST_TEXT)})")
    reason = quote(reply.finish_reason) if reply.finish_reason else "none"
    print(f"  {label}finish reason: {reason}")


def _print_faults(result: Examination, kind: str) -> None:
    faults = [fault for fault in result.faults if fault.kind == kind]
    examples = faults[:_SHOWN_OF_A_KIND]
    outcome = "repaired" if faults[0].repaired else "not repaired"
    print(f"\n{kind}: {outcome}")
    for fault in examples:
        place = f"event {fault.event}"
        if fault.channel:
            place += f", {fault.channel}"
        print(f"  {place}: {fault.bytes}")
        if fault.message:
            print(f"  {fault.message}")
    not_shown = result.counts[kind] - len(examples)
    if not_shown > 0:
        print(f"  and {not_shown} more")
    print(f"  Next: {faults[0].advice}")


def _conclusion(result: Examination, verdict: str) -> str:
    if verdict == "unknown":
        return "Unknown: wholestream cannot read this format, so it cannot tell whether the reply is whole."
    total = result.counts.total()
    if not total:
        return "Healthy: no faults."
    repaired_kinds = {fault.kind for fault in result.faults if fault.repaired}
    repaired = sum(result.counts[kind] for kind in repaired_kinds)
    return f"Faulty: {plural(total, 'fault')}, {repaired} repaired."
