"""Memory over a long stream, and time as one event grows."""

import statistics
import time
import tracemalloc
from timeit import timeit

import wholestream
from benchmarks import streams


def long_stream():
    """350,000 events, of which 50,000 are faulty."""
    healthy, faulty = streams.event(b" word"), [streams.event(b"\xe4\xbd"), streams.event(b"\xa0\xff")]
    for _ in range(25_000):
        yield from [healthy] * 12 + faulty
    yield from streams.END


def peak_memory(read):
    tracemalloc.start()
    try:
        read()
        return tracemalloc.get_traced_memory()[1] / 2**20
    finally:
        tracemalloc.stop()


def through_transport():
    with wholestream.wrap(streams.bare(long_stream())).stream("POST", streams.URL, json={"stream": True}) as response:
        for _ in response.iter_bytes():
            pass
    if wholestream.report_of(response).counts["invalid_bytes"] != 25_000:
        raise SystemExit("the faults were not all repaired")


def seconds(body, text):
    reads = [body[start : start + 4096] for start in range(0, len(body), 4096)] + streams.END
    start = time.perf_counter()
    if "".join(wholestream.deltas(reads).text()) != text:
        raise SystemExit("another text was read")
    return time.perf_counter() - start


def growth(body_of, size):
    """How much longer ten times the input takes: the median of 7 rounds."""
    small, large = ((body_of(count), "x" * count) for count in (size, size * 10))
    return statistics.median(seconds(*large) / seconds(*small) for _ in range(7))


def reply_at_each_delta(reads):
    deltas = wholestream.deltas(reads)
    return [len(deltas.reply.tool_calls) for _ in deltas]


def history_of_each_choice(reads):
    deltas = wholestream.deltas(reads)
    list(deltas)
    return [reply.to_history() for reply in deltas.replies]


def growth_of(use, reads_of, count):
    small, large = reads_of(count), reads_of(count * 10)
    return statistics.median(
        timeit(lambda: use(large), number=1) / timeit(lambda: use(small), number=1) for _ in range(7)
    )


def main():
    print("\nLimits")
    print(f"  350,000 events, 50,000 faulty: peak growth {peak_memory(through_transport):.2f} MiB")
    print(f"  one event of 30 MiB, beside 3 MiB:  {growth(lambda size: streams.event(b'x' * size), 3 * 2**20):.1f}x")
    glued = growth(lambda count: streams.event(b"x").strip() * count + b"\n\n", 2_000)
    print(f"  20,000 glued events, beside 2,000:  {glued:.1f}x")
    for count in (100, 400):
        calls = growth_of(reply_at_each_delta, streams.with_calls, count)
        print(f"  {count * 10} calls beside {count}, with .reply at each delta:  {calls:.1f}x")
    choices = growth_of(history_of_each_choice, streams.with_choices, 50)
    print(f"  500 choices beside 50, with a history for each:  {choices:.1f}x")
