"""`wholestream check`: ask a server the same things streamed and unstreamed, and compare."""

import json
import sys
from argparse import Namespace
from collections.abc import Iterable
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any

from wholestream._apis.chat.parse_error import PARSE_ERROR
from wholestream._cli.advice import ADVICE
from wholestream._cli.asker import ENOUGH_TOKENS, Asker
from wholestream._cli.compare import faults_between, texts_of
from wholestream._cli.endpoint import Endpoint
from wholestream._cli.examine import Examination, examine
from wholestream._cli.output import CommandError, plural, print_json, shown
from wholestream._model.reply import Reply
from wholestream._text.printable import quote

_PROMPTS = (
    "Repeat exactly, and say nothing else: The quick brown fox jumps over the lazy dog.",
    "Repeat exactly, and say nothing else: 😀👍🏽 héllo 🇯🇵",
    "Repeat exactly, and say nothing else: 鬱蒼 你好世界 삼성 안녕하세요",
)
_TOO_FEW_TOKENS = (2, 3, 4, 5)  # so that one limit is likely to fall inside a character
_WORST_FIRST = ("faulty", "inconclusive", "healthy")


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

    plan = _plan(args.prompt)
    comparisons = []
    for number, (prompt, max_tokens) in enumerate(plan, 1):
        _, _, text_to_repeat = prompt.rpartition(": ")
        label = f"[{number}/{len(plan)}] {shown(text_to_repeat, 44)}, max_tokens={max_tokens}"
        bodies = asker.ask(prompt, max_tokens)
        if bodies is None:
            _print_progress(label, "skipped, since the model refuses so few tokens")
            continue
        streamed, whole = bodies
        if args.save:
            _save(args.save, number, asker.request(prompt, max_tokens), streamed, whole)
        comparison = _compare(prompt, max_tokens, streamed, whole, endpoint, is_greedy=asker.is_greedy)
        comparisons.append(comparison)
        if comparison.faults:
            _print_progress(label, ", ".join(comparison.faults))
        else:
            _print_progress(label, comparison.verdict)

    verdict = min((comparison.verdict for comparison in comparisons), key=_WORST_FIRST.index)
    if args.json:
        print_json(_as_json(verdict, comparisons))
    else:
        _print(verdict, comparisons)
    return 1 if verdict == "faulty" else 0


def _plan(users_prompts: list[str] | None) -> list[tuple[str, int]]:
    """The prompts to send, each with its `max_tokens`."""
    if users_prompts:
        prompts = users_prompts
        prompts_to_cut = users_prompts
    else:
        prompts = list(_PROMPTS)
        prompts_to_cut = [_PROMPTS[-1]]
    plan = [(prompt, ENOUGH_TOKENS) for prompt in prompts]
    for prompt in prompts_to_cut:
        plan.extend((prompt, limit) for limit in _TOO_FEW_TOKENS)
    return plan


def _save(folder: Path, number: int, request: dict[str, Any], streamed: bytes, whole: bytes) -> None:
    (folder / f"{number}-request.json").write_text(json.dumps(request, indent=2), encoding="utf-8")
    (folder / f"{number}-streamed.sse").write_bytes(streamed)
    (folder / f"{number}-unstreamed.json").write_bytes(whole)


def _compare(
    prompt: str, max_tokens: int, stream_body: bytes, whole_body: bytes, endpoint: Endpoint, *, is_greedy: bool
) -> Comparison:
    of_stream = examine(stream_body, api="chat", streamed=True)
    of_whole = examine(whole_body, api="chat")
    streamed = of_stream.replies[0]
    whole = of_whole.replies[0]
    errors = [fault.message for fault in of_stream.faults + of_whole.faults if fault.message]
    _require_replies([of_stream, of_whole], errors, whole_body)

    kinds = [*of_stream.counts, *of_whole.counts]
    if not errors:
        # Both replies are whole, so comparing them tells more about a U+FFFD than either does alone.
        kinds = [kind for kind in kinds if kind != "server_replacement"]
        kinds.extend(faults_between(streamed, whole, is_greedy=is_greedy))

    if kinds:
        verdict = "faulty"
    elif _agree(streamed, whole, max_tokens):
        verdict = "healthy"
    else:
        verdict = "inconclusive"
    return Comparison(
        prompt=prompt,
        max_tokens=max_tokens,
        verdict=verdict,
        faults=_unique(kinds),
        errors=_unique(errors),
        streamed=endpoint.without_key(streamed.reasoning + streamed.text),
        unstreamed=endpoint.without_key(whole.reasoning + whole.text),
        warnings=[warning.kind for warning in of_stream.warnings],
    )


def _agree(streamed: Reply, whole: Reply, max_tokens: int) -> bool:
    """Whether two replies say the same. Two empty ones prove nothing, unless they had no room to say anything."""
    if texts_of(streamed) != texts_of(whole):
        return False
    return any(texts_of(whole)) or max_tokens < ENOUGH_TOKENS


def _require_replies(results: list[Examination], errors: list[str], body: bytes) -> None:
    """Give up on a web page, or on a refusal in both modes, since neither shows how the server streams."""
    if len(errors) != len(results) or PARSE_ERROR.encode() in body:
        return
    for result in results:
        if any(reply.text or reply.reasoning for reply in result.replies):
            return
    raise CommandError(f"the server gave no chat reply (check --base-url and --model); it sent: {quote(body.strip())}")


def _unique(words: Iterable[str]) -> list[str]:
    return list(dict.fromkeys(words))


def _examples_of_faults(comparisons: list[Comparison]) -> dict[str, Comparison]:
    """The first comparison that shows each kind of fault."""
    examples: dict[str, Comparison] = {}
    for comparison in comparisons:
        for kind in comparison.faults:
            examples.setdefault(kind, comparison)
    return examples


def _as_json(verdict: str, comparisons: list[Comparison]) -> dict[str, Any]:
    return {
        "verdict": verdict,
        "faults": {kind: ADVICE[kind] for kind in _examples_of_faults(comparisons)},
        "probes": [asdict(comparison) for comparison in comparisons],
    }


def _print_progress(label: str, outcome: str) -> None:
    print(f"{label}: {outcome}", file=sys.stderr, flush=True)


def _print(verdict: str, comparisons: list[Comparison]) -> None:
    examples = _examples_of_faults(comparisons)
    for kind, example in examples.items():
        _print_example(kind, example)
        print(f"  Next: {ADVICE[kind]}")

    warnings = []
    for comparison in comparisons:
        warnings.extend(comparison.warnings)
    for kind in _unique(warnings):
        print(f"\n{kind}: a warning\n  Next: {ADVICE[kind]}")

    if verdict == "faulty":
        print(f"\nFaulty: {plural(len(examples), 'kind')} of fault.")
    elif verdict == "inconclusive":
        example = next(comparison for comparison in comparisons if comparison.verdict == "inconclusive")
        _print_example("no match", example)
        print("\nInconclusive: some replies differ or are empty, as they can on a healthy server. No fault was found.")
    else:
        print("\nHealthy: every streamed reply equals the unstreamed one.")


def _print_example(title: str, comparison: Comparison) -> None:
    print(f"\n{title}: {shown(comparison.prompt, 100)}, max_tokens={comparison.max_tokens}")
    print(f"  streamed:   {shown(comparison.streamed)}")
    print(f"  unstreamed: {shown(comparison.unstreamed)}")
    for error in comparison.errors:
        print(f"  {error}")
