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
_EXIT_STATUSES = {"healthy": 0, "faulty": 1, "unknown": 2}


def run(args: Namespace) -> int:
    name = "standard input" if args.file == "-" else args.file
    body, status = body_of(sys.stdin.buffer.read() if args.file == "-" else Path(args.file).read_bytes(), name)
    result = examine(body, api=args.api, fix=args.fix)
    if status >= 300 and "server_error" not in result.counts and "parse_error" not in result.counts:
        raise CommandError(f"{name} is an HTTP {status} response, not a reply: {quote(body.strip())}")
    has_frames = is_amazons(body) or re.search(rb"(?:\A|[\r\n])data:", body)
    if not (result.events or is_amazons(body)) or (result.api == "other" and not has_frames):
        raise CommandError(f"{name} holds no server-sent events and no LLM reply; it starts: {quote(body, 80)}")
    if args.output:
        args.output.write_bytes(result.repaired)
    verdict = "faulty" if result.faults else "unknown" if result.api == "other" != args.api else "healthy"
    if args.json:
        print_json(_as_json(result, verdict))
    else:
        _print(result, verdict)
    return _EXIT_STATUSES[verdict]


def _as_json(result: Examination, verdict: str) -> dict[str, Any]:
    return {
        "verdict": verdict,
        "api": result.api,
        "streamed": result.streamed,
        "events": result.events,
        "replies": [_fields(reply) for reply in result.replies if result.api != "other"],
        "counts": result.counts,
        "faults": [asdict(fault) for fault in result.faults],
        "warnings": [asdict(warning) for warning in result.warnings],
    }


def _fields(reply: Reply) -> dict[str, Any]:
    calls = [{"id": call.id, "name": call.name, "arguments": call.arguments} for call in reply.tool_calls]
    texts = {"reasoning": reply.reasoning, "text": reply.text, "refusal": reply.refusal}
    return texts | {"tool_calls": calls, "finish_reason": reply.finish_reason}


def _print(result: Examination, verdict: str) -> None:
    if result.api == "other":
        print(f"{plural(result.events, 'event')} of no known LLM API; only their framing and UTF-8 were checked")
    else:
        print(f"{result.api or 'unknown API'}, {plural(result.events, 'event') if result.streamed else 'not streamed'}")
        for choice, reply in enumerate(result.replies):
            _print_reply(reply, f"choice {choice} " if len(result.replies) > 1 else "")

    for kind, count in result.counts.items():
        faults = [fault for fault in result.faults if fault.kind == kind][:_SHOWN_OF_A_KIND]
        print(f"\n{kind}: {'repaired' if faults[0].repaired else 'not repaired'}")
        for fault in faults:
            print(f"  event {fault.event}{f', {fault.channel}' if fault.channel else ''}: {fault.bytes}")
            if fault.message:
                print(f"  {fault.message}")
        if count > len(faults):
            print(f"  and {count - len(faults)} more")
        print(f"  Next: {faults[0].advice}")

    for warning in result.warnings:
        print(f"\n{warning.kind}: a warning\n  event {warning.event}: {warning.bytes}\n  Next: {warning.advice}")

    total = result.counts.total()
    repaired = sum(result.counts[kind] for kind in {fault.kind for fault in result.faults if fault.repaired})
    if verdict == "unknown":
        print("\nUnknown: wholestream cannot read this format, so it cannot tell whether the reply is whole.")
    else:
        print(f"\nFaulty: {plural(total, 'fault')}, {repaired} repaired." if total else "\nHealthy: no faults.")


def _print_reply(reply: Reply, label: str) -> None:
    for name, text in (("reasoning", reply.reasoning), ("text", reply.text), ("refusal", reply.refusal)):
        if text or name == "text":
            print(f"  {label}{name}: {shown(text, 2000)}")
    for call in reply.tool_calls:
        print(f"  {label}tool call: {quote(call.name)}({quote(call.arguments, 2000)})")
    print(f"  {label}finish reason: {quote(reply.finish_reason or 'none')}")
