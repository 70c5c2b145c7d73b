"""What each SDK does with errors and heartbeats."""

from typing import Any

from wholestream._model.frame import Frame
from wholestream._model.json import Json, obj


class OpenAiSdk:
    """It parses the data of every event as JSON, and raises on an `error` field."""

    needs_names = False
    reads_only_json = False

    def reads_name(self, name: bytes) -> bool:
        return True

    def raises_on(self, value: Any, name: bytes) -> bool:
        message = obj(obj(value).get("error")).get("message")
        return bool(message) and isinstance(message, str)

    def passes_on(self, event: Json, name: bytes) -> bool:
        return False

    def survives(self, heartbeat: Frame, value: Any, *, started: bool) -> bool:
        return heartbeat.data is None and not heartbeat.flawed and not heartbeat.is_empty_event


class OpenAiResponsesSdk(OpenAiSdk):
    """It also passes on any event that has a type, though its helper wants `response.created` first."""

    def survives(self, heartbeat: Frame, value: Any, *, started: bool) -> bool:
        if isinstance(obj(value).get("type"), str):
            return started and not heartbeat.flawed
        return super().survives(heartbeat, value, started=started)


class AnthropicSdk:
    """It goes by an event's name. It raises on `error`, and skips `ping` and events without a name."""

    needs_names = True
    reads_only_json = False

    def reads_name(self, name: bytes) -> bool:
        return name not in (b"", b"ping")

    def raises_on(self, value: Any, name: bytes) -> bool:
        return name == b"error"

    def passes_on(self, event: Json, name: bytes) -> bool:
        """An event without a name is skipped too, but there the field is all that says what the event is."""
        return name not in (b"", b"message", b"data", b"error")

    def survives(self, heartbeat: Frame, value: Any, *, started: bool) -> bool:
        if heartbeat.flawed:
            return False
        is_skipped = not heartbeat.data or not self.reads_name(heartbeat.name)
        return is_skipped or (started and isinstance(obj(value).get("type"), str))
