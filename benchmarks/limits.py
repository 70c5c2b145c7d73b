"""Memory over a long stream, and time as one event grows."""

import time
import tracemalloc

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
    times = []
    for _ in range(3):
        start = time.perf_counter()
        result = "".join(wholestream.deltas(reads).text())
        times.append(time.perf_counter() - start)
        if result != text:
            raise SystemExit("another text was read")
    return min(times)


def main():
    print("\nLimits")
    print(f"  350,000 events, 50,000 faulty: peak growth {peak_memory(through_transport):.2f} MiB")
    small, large = (seconds(streams.event(b"x" * size), "x" * size) for size in (3 * 2**20, 30 * 2**20))
    print(f"  one event of 3 MiB, 30 MiB:    {small * 1e3:.0f} ms, {large * 1e3:.0f} ms ({large / small:.1f}x)")
    small, large = (seconds(streams.event(b"x").strip() * count + b"\n\n", "x" * count) for count in (2_000, 20_000))
    print(f"  2,000 and 20,000 glued events: {small * 1e3:.0f} ms, {large * 1e3:.0f} ms ({large / small:.1f}x)")
