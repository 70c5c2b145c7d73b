"""How long to wait before an attempt."""

import random
import time
from contextlib import suppress
from email.utils import parsedate_to_datetime

from wholestream._resume.commands import Head

FIRST, LONGEST, LONGEST_ASKED = 0.5, 8.0, 60.0  # seconds


def wait_before(waits_so_far: int, refusal: Head | None) -> float:
    """What the server asked for, or else a doubling time. The jitter keeps many clients from returning at once."""
    asked = _retry_after(refusal.headers.get("retry-after", "")) if refusal else None
    if asked is not None and asked >= 0:
        return min(asked, LONGEST_ASKED)
    return min(FIRST * 2.0 ** min(waits_so_far, 16), LONGEST) * random.uniform(0.75, 1)


def _retry_after(value: str) -> float | None:
    with suppress(ValueError):
        return float(value)
    with suppress(ValueError, OverflowError):
        return parsedate_to_datetime(value).timestamp() - time.time()
    return None
