"""Tell whether the OpenAI SDK's `responses.stream()` helper reads the stream. It sends no header that would say so."""

import sys
from types import FrameType

_HELPERS_MODULE = "openai.lib.streaming.responses._responses"


def is_reading() -> bool:
    """The helper is then on the call stack. Looking there is slow, so only a rule that has found a fault asks."""
    frame: FrameType | None = sys._getframe()
    while frame:
        if frame.f_globals.get("__name__") == _HELPERS_MODULE:
            return True
        frame = frame.f_back
    return False
