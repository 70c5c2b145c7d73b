"""`make fuzz`: run Atheris over the framing and the engine. Arguments go to libFuzzer."""

import random
import re
import sys
import zlib
from pathlib import Path

import atheris

with atheris.instrument_imports(include=["wholestream"]):
    from tests import invariants, mutations
    from tests.support import data
    from wholestream import RawEvent, deltas
    from wholestream._wires.amazon import chunk_frame, named_frame
    from wholestream.testing import FakeStream

APIS = ["chat", "chat", "completions", "responses", "messages", "gemini", "other", None]
SIGNS = {
    b'"response.': "responses",
    b"content_block": "messages",
    b'"done":': "ollama",
    b"contentBlock": "converse",
    b"content-delta": "cohere",
    b"step.delta": "interactions",
}
EXTRAS = [
    {},
    {},
    {},
    {"strict": True},
    {"require_end": False},
    {"max_event_bytes": 300},
    {"fix": ["byte_tokens", "mojibake", "special_tokens", "parse_error"]},
    {"fix": ["chunk_shape", "tool_calls", "line_separators"]},
    {"reject": ["leaked_call", "empty_reply", "broken_call", "loop"]},
    {"token_bytes": lambda token: bytes([token % 256, 0xE4, 0xBD, 0xA0][token % 4 :])},
]


def on_its_wire(body, api, dice):
    """The seeds are all SSE, so that one mutator serves. No mutation of a frame would get past its checksum."""
    events = re.findall(rb"^data: (.*)$", body, re.MULTILINE)
    if api == "ollama":
        return b"\n".join(events) + b"\n" * (dice >> 20 & 1)
    if api == "converse" and dice >> 20 & 1:
        parts = [event[2:-1].partition(b'":') for event in events]
        frames = b"".join(named_frame(name.decode("latin-1")[:100], payload) for name, _, payload in parts)
    elif api == "converse" or (api == "messages" and dice >> 20 & 1):
        frames = b"".join(map(chunk_frame, events))
    else:
        return body
    return frames if dice >> 21 & 7 else frames[: (dice >> 4) % (len(frames) + 1)]


def write_seeds(folder):
    """For the APIs that `tests/cases` has no captures of."""
    for api in ("ollama", "converse", "cohere", "interactions"):
        stream = FakeStream("é a", api=api, reasoning="hm", tool_calls=[("f", '{"a": 1}')])
        events = [item.data for item in deltas(stream, raw=True) if isinstance(item, RawEvent)]
        (folder / api).write_bytes(b"".join(map(data, events)))


def run(body):
    # The input is a plain body, so that captures are seeds. Its checksum picks the options and the cuts.
    dice = zlib.crc32(body)
    likely = next((api for sign, api in SIGNS.items() if sign in body), "chat")
    api = likely if dice & 1 else APIS[(dice >> 1) % len(APIS)]
    points = [dice >> shift for shift in range(0, 24, 3)]
    try:
        invariants.check(on_its_wire(body, likely, dice), points, api=api, **EXTRAS[(dice >> 8) % len(EXTRAS)])
    except Exception:
        Path(f".fuzz/finding-{dice:08x}").write_bytes(body)  # Atheris can die before it saves the input
        raise


def mutate(body, max_size, seed):
    """Most changes to bytes only break the JSON, so half of the changes keep it whole."""
    if seed % 2:
        return atheris.Mutate(body, max_size)
    return mutations.mutate(body, random.Random(seed))[:max_size]


if __name__ == "__main__":
    write_seeds(Path(".fuzz/corpus"))
    atheris.Setup(sys.argv, run, custom_mutator=mutate)
    atheris.Fuzz()
