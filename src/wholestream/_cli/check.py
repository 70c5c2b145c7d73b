"""`wholestream check`: ask a server the same things streamed and unstreamed, and compare."""

import json
import sys
from argparse import Namespace
from dataclasses import asdict, dataclass
from typing import Any

from wholestream._apis.chat.parse_error import PARSE_ERROR
from wholestream._cli.advice import ADVICE
from wholestream._cli.asker import ENOUGH_TOKENS, Asker
from wholestream._cli.compare import faults_between, texts_of
from wholestream._cli.endpoint import Endpoint
from wholestream._cli.examine import Examination, examine
from wholestream._cli.output import CommandError, plural, print_json, shown
from wholestream._text.printable import quote

_PROMPTS = (
    "Repeat exactly, and say nothing else: The quick brown fox jumps over the lazy dog.",
    "Repeat exactly, and say nothing else: 😀👍🏽 héllo 🇯🇵",
    "Repeat exactly, and say nothing else: 鬱蒼 你好世界 삼성 안녕하세요",
)
_TOO_FEW_TOKENS = (2, 3, 4, 5)  # so that one limit is likely to fall inside a character


@dataclass
class Comparison:
    """One prompt, and what its two replies showed."""

    prompt: str
    max_tokens: int
    verdict: str
    faults: list[str]
    errors: list[str]
    streamed: str
    unstreamed: str
    warnings: list[str]


def run(args: Namespace) -> int:
    endpoint = Endpoint(args.base_url, args.timeout, args.header)
    asker = Asker(endpoint, args.model)
    if args.save:
        args.save.mkdir(parents=True, exist_ok=True)
    plan = [(prompt, ENOUGH_TOKENS) for prompt in args.prompt or _PROMPTS]
    plan += [(prompt, limit) for prompt in args.prompt or _PROMPTS[-1:] for limit in _TOO_FEW_TOKENS]

    probes = []
    for number, (prompt, max_tokens) in enumerate(plan, 1):
        label = f"[{number}/{len(plan)}] {shown(prompt.rpartition(': ')[2], 44)}, max_tokens={max_tokens}"
        if not (bodies := asker.ask(prompt, max_tokens)):
            print(f"{label}: skipped, since the model refuses so few tokens", file=sys.stderr, flush=True)
            continue
        (streamed, whole), request = bodies, asker.request(prompt, max_tokens)
        if args.save:
            (args.save / f"{number}-request.json").write_text(json.dumps(request, indent=2), encoding="utf-8")
            (args.save / f"{number}-streamed.sse").write_bytes(streamed)
            (args.save / f"{number}-unstreamed.json").write_bytes(whole)
        probes.append(probe := _judge(prompt, max_tokens, streamed, whole, endpoint, is_greedy=asker.is_greedy))
        print(f"{label}: {', '.join(probe.faults) or probe.verdict}", file=sys.stderr, flush=True)

    verdicts = {probe.verdict for probe in probes}
    verdict = next(verdict for verdict in ("faulty", "inconclusive", "healthy") if verdict in verdicts)
    if args.json:
        print_json(_as_json(verdict, probes))
    else:
        _print(verdict, probes)
    return 1 if verdict == "faulty" else 0


def _judge(
    prompt: str, max_tokens: int, stream_body: bytes, whole_body: bytes, endpoint: Endpoint, *, is_greedy: bool
) -> Comparison:
    results = [examine(stream_body, api="chat", streamed=True), examine(whole_body, api="chat")]
    streamed, whole = (result.replies[0] for result in results)
    errors = [fault.message for result in results for fault in result.faults if fault.message]
    _require_replies(results, errors, whole_body)
    kinds = [kind for result in results for kind in result.counts if errors or kind != "server_replacement"]
    if not errors:
        # Two sampled replies may well stop at different places.
        kinds += (kind for kind in faults_between(streamed, whole) if is_greedy or kind != "dropped_text")
    agree = texts_of(streamed) == texts_of(whole) and (any(texts_of(whole)) or max_tokens < ENOUGH_TOKENS)
    verdict = "faulty" if kinds else "healthy" if agree else "inconclusive"
    texts = [endpoint.without_key(reply.reasoning + reply.text) for reply in (streamed, whole)]
    return Comparison(
        prompt,
        max_tokens,
        verdict,
        list(dict.fromkeys(kinds)),
        list(dict.fromkeys(errors)),
        texts[0],
        texts[1],
        [warning.kind for warning in results[0].warnings],
    )


def _require_replies(results: list[Examination], errors: list[str], body: bytes) -> None:
    """A web page, or the same refusal in both modes, says nothing about how the server streams."""
    said = any(reply.text or reply.reasoning for result in results for reply in result.replies)
    if len(errors) == len(results) and not said and PARSE_ERROR.encode() not in body:
        raise CommandError(
            f"the server gave no chat reply (check --base-url and --model); it sent: {quote(body.strip())}"
        )


def _as_json(verdict: str, probes: list[Comparison]) -> dict[str, Any]:
    faults = {kind: ADVICE[kind] for probe in probes for kind in probe.faults}
    return {"verdict": verdict, "faults": faults, "probes": [asdict(probe) for probe in probes]}


def _print(verdict: str, probes: list[Comparison]) -> None:
    kinds = dict.fromkeys(kind for probe in probes for kind in probe.faults)
    for kind in kinds:
        _print_example(kind, next(probe for probe in probes if kind in probe.faults))
        print(f"  Next: {ADVICE[kind]}")
    for kind in dict.fromkeys(kind for probe in probes for kind in probe.warnings):
        print(f"\n{kind}: a warning\n  Next: {ADVICE[kind]}")
    if verdict == "faulty":
        print(f"\nFaulty: {plural(len(kinds), 'kind')} of fault.")
    elif verdict == "inconclusive":
        _print_example("no match", next(probe for probe in probes if probe.verdict == verdict))
        print("\nInconclusive: some replies differ or are empty, as they can on a healthy server. No fault was found.")
    else:
        print("\nHealthy: every streamed reply equals the unstreamed one.")


def _print_example(title: str, probe: Comparison) -> None:
    print(f"\n{title}: {shown(probe.prompt, 100)}, max_tokens={probe.max_tokens}")
    print(f"  streamed:   {shown(probe.streamed)}\n  unstreamed: {shown(probe.unstreamed)}")
    for error in probe.errors:
        print(f"  {error}")
