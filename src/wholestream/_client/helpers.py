"""Tell whether one of the OpenAI SDK's `.stream()` helpers has made a request. They misread some legal streams."""

import sys
from collections.abc import Mapping
from types import FrameType

from wholestream._apis.api import Api
from wholestream._apis.chat import CHAT
from wholestream._apis.responses import RESPONSES

_RESPONSES_HELPER = "openai.lib.streaming.responses._responses"


def is_from_helper(api: Api, request_headers: Mapping[bytes, bytes]) -> bool:
    """Call this while the request is being sent."""
    if api is CHAT:
        return request_headers.get(b"x-stainless-helper-method", b"").endswith(b"completions.stream")
    return api is RESPONSES and _is_called_from(_RESPONSES_HELPER)  # that one sends no header


def _is_called_from(module: str) -> bool:
    frame: FrameType | None = sys._getframe()
    while frame:
        if frame.f_globals.get("__name__") == module:
            return True
        frame = frame.f_back
    return False
