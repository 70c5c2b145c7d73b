"""Whole requests on real servers' streams. These are short, so a request's fixed cost counts."""

import gc
import re
import statistics
import time
from collections import defaultdict
from pathlib import Path

import anthropic
import httpx2
import openai

import wholestream
from benchmarks import sources

FOLDERS = [Path(__file__).parents[1] / "tests/cases" / name for name in ("servers", "vllm")]
ROUNDS = 15
SDK, WRAPPED, DELTAS = "SDK loop", "SDK loop, wrapped", "deltas"
APIS = {  # by name: what only its streams hold, and a request
    "chat": (rb'"delta": ?\{', {"model": "m", "messages": []}),
    "Responses": (rb'"response\.created"', {"model": "m", "input": ""}),
    "Messages": (rb'"message_start"', {"model": "m", "messages": [], "max_tokens": 9}),
}
SECOND_CHOICE = rb'"index": ?1, ?"delta"'


def resource(api, source, prepare):
    settings = {"api_key": "none", "base_url": source.url, "http_client": source.client(httpx2)}
    if api == "Messages":
        return prepare(anthropic.Anthropic(**settings)).messages
    client = prepare(openai.OpenAI(**settings))
    return client.chat.completions if api == "chat" else client.responses


def time_request(resource, request, reader):
    """Milliseconds of CPU for the whole request, and for its loop alone."""
    start = time.process_time()
    stream = resource.create(stream=True, **request)
    opened = time.process_time()
    with reader(stream) as items:
        for _ in items:
            pass
    end = time.process_time()
    return (end - start) * 1e3, (end - opened) * 1e3


def measure(api, bodies, source):
    """For each reader, the best times on each capture that all three read without an error."""
    stock, wrapped = resource(api, source, lambda client: client), resource(api, source, wholestream.wrap)
    readers = {SDK: (stock, lambda s: s), WRAPPED: (wrapped, lambda s: s), DELTAS: (stock, wholestream.deltas)}
    best, lengths = {name: [] for name in readers}, []
    for body in bodies:
        source.serve(body)
        request = APIS[api][1] | ({"n": 2} if api == "chat" and re.search(SECOND_CHOICE, body) else {})
        try:
            rounds = [[time_request(r, request, reader) for r, reader in readers.values()] for _ in range(ROUNDS)]
        except (openai.APIError, anthropic.APIError, wholestream.StreamError, ValueError):
            continue
        lengths.append(len(sources.events_of(body)))
        for name, times in zip(readers, zip(*rounds, strict=True), strict=True):
            best[name].append([min(column) for column in zip(*times, strict=True)])
    return best, lengths


def api_of(body):
    return next((api for api, (sign, _) in reversed(APIS.items()) if re.search(sign, body)), None)


def kind_of(body):
    repairs = []
    list(wholestream.repair([body], on_repair=repairs.append))
    if repairs:
        return "with faults"
    has_more_than_text = api_of(body) == "chat" and re.search(
        rb'"logprobs": ?\{|"token_ids": ?\[|"index": ?1, ?"delta"', body
    )
    return "with logprobs, token ids or several choices" if has_more_than_text else "healthy"


def main(folders):
    """Returns the mean time of a whole request over a socket, by API and reader."""
    groups = defaultdict(list)
    for path in (path for folder in folders for path in sorted(folder.rglob("*.sse"))):
        if api := api_of(body := path.read_bytes()):
            groups[kind_of(body), api].append(body)
    gc.collect()
    gc.freeze()
    results = {}
    with sources.Socket() as socket:
        for source in (socket, sources.Memory()):
            names = ", ".join(folder.name for folder in folders)
            print(f"\nWhole requests on the captures in {names}, {source.title}: mean ms of CPU")
            for (kind, api), bodies in sorted(groups.items()):
                for name, cost in show(f"{api}, {kind}", *measure(api, bodies, source)).items():
                    results.setdefault(f"{api}: {name}", cost)  # the healthy captures come first
    if not results:
        raise SystemExit("no .sse file there holds a chat, Responses or Messages stream that the SDK can read")
    return results


def show(title, best, lengths):
    if not lengths:
        return {}
    whole, loop = ({name: statistics.mean(pair[i] for pair in best[name]) for name in best} for i in (0, 1))
    added = whole[WRAPPED] - whole[SDK]
    print(f"  {title}: {len(lengths)} captures, median {statistics.median(lengths):.0f} events")
    print(f"    request {whole[SDK]:.2f}, wrap adds {added:.2f} ({added / whole[SDK]:.0%})")
    print(f"    loop {loop[SDK]:.2f}, with deltas {loop[DELTAS]:.2f} ({loop[SDK] / loop[DELTAS]:.1f}x)")
    print(f"    request with deltas {whole[DELTAS]:.2f} ({whole[SDK] / whole[DELTAS]:.1f}x)")
    return whole
