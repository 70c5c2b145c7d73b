"""What google-genai does with errors and heartbeats."""

from typing import Any

from wholestream._model.errors import StreamError, as_event
from wholestream._model.frame import Frame
from wholestream._model.json import Json, obj


class GoogleSdk:
    """It parses every line as JSON, and raises on an event whose first key is `error`, with an integer `code`."""

    needs_names = False
    reads_only_json = True

    def reads_name(self, name: bytes) -> bool:
        return not name

    def raises_on(self, value: Any, name: bytes) -> bool:
        event = obj(value)
        return not name and next(iter(event), None) == "error" and type(obj(event["error"]).get("code")) is int

    def passes_on(self, event: Json, name: bytes) -> bool:
        return False

    def survives(self, heartbeat: Frame, value: Any, *, started: bool) -> bool:
        return not heartbeat.raw.strip(b"\r\n")


def error_event(error: StreamError) -> tuple[Json, bytes]:
    """Our error in Google's form. `code` must be an HTTP status, so our own code is the `reason`."""
    fields = as_event(error)["error"]
    return {"error": {**fields, "code": 502, "status": "UNAVAILABLE", "reason": fields["code"]}}, b""
