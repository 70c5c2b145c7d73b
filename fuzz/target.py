"""`make fuzz`: run Atheris over the framing and the engine. Arguments go to libFuzzer."""

import random
import sys
import zlib
from pathlib import Path

import atheris

with atheris.instrument_imports(include=["wholestream"]):
    from tests import invariants, mutations

APIS = ["chat", "chat", "completions", "responses", "messages", "gemini", "other", None]
EXTRAS = [
    {},
    {},
    {},
    {"strict": True},
    {"require_end": False},
    {"max_event_bytes": 300},
    {"fix": ["byte_tokens", "mojibake", "special_tokens", "parse_error"]},
    {"fix": ["chunk_shape", "tool_calls", "line_separators"]},
    {"token_bytes": lambda token: bytes([token % 256, 0xE4, 0xBD, 0xA0][token % 4 :])},
]


def run(body):
    # The input is a plain body, so that captures are seeds. Its checksum picks the options and the cuts.
    dice = zlib.crc32(body)
    likely = "responses" if b'"response.' in body else "messages" if b"content_block" in body else "chat"
    api = likely if dice & 1 else APIS[(dice >> 1) % len(APIS)]
    points = [dice >> shift for shift in range(0, 24, 3)]
    try:
        invariants.check(body, points, api=api, **EXTRAS[(dice >> 8) % len(EXTRAS)])
    except Exception:
        Path(f".fuzz/finding-{dice:08x}").write_bytes(body)  # Atheris can die before it saves the input
        raise


def mutate(body, max_size, seed):
    """Most changes to bytes only break the JSON, so half of the changes keep it whole."""
    if seed % 2:
        return atheris.Mutate(body, max_size)
    return mutations.mutate(body, random.Random(seed))[:max_size]


if __name__ == "__main__":
    atheris.Setup(sys.argv, run, custom_mutator=mutate)
    atheris.Fuzz()
