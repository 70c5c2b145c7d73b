"""`wholestream check`: ask a server the same things streamed and unstreamed, and compare."""

import json
import sys
from argparse import Namespace
from dataclasses import asdict, dataclass
from typing import Any

from wholestream._apis.chat.parse_error import PARSE_ERROR
from wholestream._cli.advice import ADVICE
from wholestream._cli.compare import faults_between, texts_of
from wholestream._cli.endpoint import Endpoint
from wholestream._cli.examine import Examination, examine
from wholestream._cli.output import Unable, plural, print_json, shown
from wholestream._text.printable import quote

_PROMPTS = (
    "Repeat exactly, and say nothing else: The quick brown fox jumps over the lazy dog.",
    "Repeat exactly, and say nothing else: 😀👍🏽 héllo 🇯🇵",
    "Repeat exactly, and say nothing else: 鬱蒼 你好世界 삼성 안녕하세요",
)
_ENOUGH_TOKENS = 200
_TOO_FEW_TOKENS = (2, 3, 4, 5)  # so that one limit is likely to fall inside a character


@dataclass
class Probe:
    """One prompt, and what its two replies showed."""

    prompt: str
    max_tokens: int
    verdict: str
    faults: list[str]
    errors: list[str]
    streamed: str
    unstreamed: str


def run(args: Namespace) -> int:
    endpoint = Endpoint(args.base_url, args.timeout)
    if args.save:
        args.save.mkdir(parents=True, exist_ok=True)
    plan = [(prompt, _ENOUGH_TOKENS) for prompt in args.prompt or _PROMPTS]
    plan += [(prompt, limit) for prompt in args.prompt or _PROMPTS[-1:] for limit in _TOO_FEW_TOKENS]

    probes = []
    for number, (prompt, max_tokens) in enumerate(plan, 1):
        messages = [{"role": "user", "content": prompt}]
        request = {"model": args.model, "messages": messages, "temperature": 0, "max_tokens": max_tokens}
        streamed, whole = endpoint.ask(request | {"stream": True}), endpoint.ask(request | {"stream": False})
        if args.save:
            (args.save / f"{number}-request.json").write_text(json.dumps(request, indent=2), encoding="utf-8")
            (args.save / f"{number}-streamed.sse").write_bytes(streamed)
            (args.save / f"{number}-unstreamed.json").write_bytes(whole)
        probes.append(probe := _judge(prompt, max_tokens, streamed, whole, endpoint))
        outcome = ", ".join(probe.faults) or probe.verdict
        label = shown(prompt.rpartition(": ")[2], 44)
        print(f"[{number}/{len(plan)}] {label}, max_tokens={max_tokens}: {outcome}", file=sys.stderr, flush=True)

    verdicts = {probe.verdict for probe in probes}
    verdict = next(verdict for verdict in ("faulty", "inconclusive", "healthy") if verdict in verdicts)
    if args.json:
        print_json(_as_json(verdict, probes))
    else:
        _print(verdict, probes)
    return 1 if verdict == "faulty" else 0


def _judge(prompt: str, max_tokens: int, stream_body: bytes, whole_body: bytes, endpoint: Endpoint) -> Probe:
    results = [examine(stream_body, api="chat", streamed=True), examine(whole_body, api="chat")]
    streamed, whole = (result.replies[0] for result in results)
    errors = [fault.message for result in results for fault in result.faults if fault.message]
    _require_replies(results, errors, whole_body)
    kinds = [kind for result in results for kind in result.counts if errors or kind != "server_replacement"]
    if not errors:
        kinds += faults_between(streamed, whole)
    agree = texts_of(streamed) == texts_of(whole) and (any(texts_of(whole)) or max_tokens < _ENOUGH_TOKENS)
    verdict = "faulty" if kinds else "healthy" if agree else "inconclusive"
    texts = (endpoint.without_key(reply.reasoning + reply.text) for reply in (streamed, whole))
    return Probe(prompt, max_tokens, verdict, list(dict.fromkeys(kinds)), list(dict.fromkeys(errors)), *texts)


def _require_replies(results: list[Examination], errors: list[str], body: bytes) -> None:
    """A web page, or the same refusal in both modes, says nothing about how the server streams."""
    said = any(reply.text or reply.reasoning for result in results for reply in result.replies)
    if len(errors) == len(results) and not said and PARSE_ERROR.encode() not in body:
        raise Unable(f"the server gave no chat reply (check --base-url and --model); it sent: {quote(body.strip())}")


def _as_json(verdict: str, probes: list[Probe]) -> dict[str, Any]:
    faults = {kind: ADVICE[kind] for probe in probes for kind in probe.faults}
    return {"verdict": verdict, "faults": faults, "probes": [asdict(probe) for probe in probes]}


def _print(verdict: str, probes: list[Probe]) -> None:
    kinds = dict.fromkeys(kind for probe in probes for kind in probe.faults)
    for kind in kinds:
        _print_example(kind, next(probe for probe in probes if kind in probe.faults))
        print(f"  Next: {ADVICE[kind]}")
    if verdict == "faulty":
        print(f"\nFaulty: {plural(len(kinds), 'kind')} of fault.")
    elif verdict == "inconclusive":
        _print_example("no match", next(probe for probe in probes if probe.verdict == verdict))
        print("\nInconclusive: some replies differ or are empty, as they can on a healthy server. No fault was found.")
    else:
        print("\nHealthy: every streamed reply equals the unstreamed one.")


def _print_example(title: str, probe: Probe) -> None:
    print(f"\n{title}: {shown(probe.prompt, 100)}, max_tokens={probe.max_tokens}")
    print(f"  streamed:   {shown(probe.streamed)}\n  unstreamed: {shown(probe.unstreamed)}")
    for error in probe.errors:
        print(f"  {error}")
