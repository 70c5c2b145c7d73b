"""The time an event takes through each reader, in one long chat stream."""

import asyncio
import inspect
import json
import statistics
import time
from functools import partial
from operator import truediv

import orjson

from benchmarks import readers, streams
from wholestream import wrap

EVENTS = 5_000
SDK, WRAPPED, DELTAS, BOTH = "SDK loop", "SDK loop, wrapped", "deltas", "deltas, wrapped"
RESUMING, GUARDED = "SDK loop, resume=2", "SDK loop, every guard"
GUARDS = {"resume": 2, "fix": ["leaked_calls"], "reject": ["empty_reply", "broken_call", "leaked_call", "loop"]}
SSE, ORJSON, HELPER = "httpx-sse with json", "httpx-sse with orjson", "SDK .stream() helper"


def measure(contestants, text, events, rounds):
    """µs an event: the first reader's best round, times each reader's median ratio to it within a round.

    The readers take turns, so that a slow moment of the machine hits them all.
    """
    times = {name: [] for name in contestants}
    with asyncio.Runner() as runner:
        for _ in range(rounds):
            for name, read in contestants.items():
                start = time.perf_counter()
                result = read()
                result = runner.run(result) if inspect.iscoroutine(result) else result
                times[name].append((time.perf_counter() - start) / events * 1e6)
                if result != text:
                    raise SystemExit(f"{name} read another text")
    first = next(iter(times.values()))
    return {name: min(first) * statistics.median(map(truediv, samples, first)) for name, samples in times.items()}


def sync_readers(reads):
    return {
        SDK: partial(readers.sdk_loop, streams.sdk(reads)),
        WRAPPED: partial(readers.sdk_loop, wrap(streams.sdk(reads))),
        RESUMING: partial(readers.sdk_loop, wrap(streams.sdk(reads), resume=2)),
        GUARDED: partial(readers.sdk_loop, wrap(streams.sdk(reads), **GUARDS)),
        SSE: partial(readers.sse, streams.bare(reads), json.loads),
        ORJSON: partial(readers.sse, streams.bare(reads), orjson.loads),
        DELTAS: partial(readers.deltas, streams.sdk(reads)),
        BOTH: partial(readers.deltas, wrap(streams.sdk(reads))),
    }


def async_readers(reads):
    return {
        SDK: partial(readers.async_sdk_loop, streams.async_sdk(reads)),
        WRAPPED: partial(readers.async_sdk_loop, wrap(streams.async_sdk(reads))),
        RESUMING: partial(readers.async_sdk_loop, wrap(streams.async_sdk(reads), resume=2)),
        GUARDED: partial(readers.async_sdk_loop, wrap(streams.async_sdk(reads), **GUARDS)),
        SSE: partial(readers.async_sse, streams.async_bare(reads), json.loads),
        ORJSON: partial(readers.async_sse, streams.async_bare(reads), orjson.loads),
        DELTAS: partial(readers.adeltas, streams.async_sdk(reads)),
        BOTH: partial(readers.adeltas, wrap(streams.async_sdk(reads))),
    }


def show(title, times):
    print(f"\n{title}")
    for name, cost in times.items():
        note = f"adds {cost / times[SDK] - 1:.1%}" if name in (WRAPPED, RESUMING, GUARDED) else ""
        if name in (DELTAS, BOTH):
            peers = [peer for peer in (SDK, SSE, ORJSON, HELPER) if peer in times]
            note = ", ".join(f"{times[peer] / cost:.1f}x {peer}" for peer in peers)
        print(f"  {name:24}{cost:8.2f} µs  {note}")


def main():
    reads, text = streams.healthy(EVENTS)
    size = sum(map(len, reads)) / len(reads)
    show(f"Sync: {EVENTS} events of {size:.0f} bytes, one a read", measure(sync_readers(reads), text, EVENTS, 31))
    show("Async", measure(async_readers(reads), text, EVENTS, 31))

    for title, vary in (
        ("OpenAI's padding", streams.padded),
        ("a number that differs in every event", streams.numbered),
    ):
        show(f"Sync, with {title}", measure(sync_readers(vary(reads)), text, EVENTS, 21))

    body = b"".join(reads)
    buffered = [body[start : start + 4096] for start in range(0, len(body), 4096)]
    show("Sync, in reads of 4 KiB that end anywhere", measure(sync_readers(buffered), text, EVENTS, 11))

    for title, count in (("The SDK's helper", EVENTS), ("A reply ten times as long", EVENTS * 10)):
        long_reads, long_text = streams.healthy(count)
        contestants = {name: read for name, read in sync_readers(long_reads).items() if name in (SDK, WRAPPED, DELTAS)}
        contestants[HELPER] = partial(readers.sdk_helper, streams.sdk(long_reads))
        show(title, measure(contestants, long_text, count, 3))

    roles = [read.replace(b'"delta":{"content"', b'"delta":{"role":"assistant","content"') for read in reads[:500]]
    roles, start = roles + streams.END, streams.healthy(499)[1]
    helpers = {HELPER: streams.sdk(roles), "the same, wrapped": wrap(streams.sdk(roles))}
    show(
        "The SDK's helper on a stream that repeats its role (chunk_shape)",
        measure({name: partial(readers.sdk_helper, client) for name, client in helpers.items()}, start, 500, 21),
    )

    broken, broken_text = streams.faulty(EVENTS)
    mended = {name: read for name, read in sync_readers(broken).items() if name in (WRAPPED, DELTAS)}
    stock = measure({SDK: sync_readers(reads)[SDK]}, text, EVENTS, 7)
    show(
        "Every event needs repair (the stock SDK reads the healthy stream)",
        stock | measure(mended, broken_text, EVENTS, 7),
    )
