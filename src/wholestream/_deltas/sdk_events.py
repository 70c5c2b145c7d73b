"""Read the stream of an SDK that hides its response. Its events are written as bytes again, for an engine to read.

Under a wrapped client, that client's engine has already repaired them. Its report is then the one that counts.
"""

import json
from base64 import b64encode
from collections.abc import Callable
from functools import lru_cache
from types import AsyncGeneratorType, GeneratorType
from typing import Any, NamedTuple, Self

from wholestream._apis.api import Api
from wholestream._apis.chat import CHAT
from wholestream._apis.cohere import COHERE
from wholestream._apis.converse import CONVERSE
from wholestream._apis.gemini import GEMINI
from wholestream._apis.interactions import INTERACTIONS
from wholestream._apis.messages import MESSAGES
from wholestream._apis.ollama import OLLAMA
from wholestream._client.protection import LISTENER, Protection
from wholestream._engine.drops import is_drop
from wholestream._model.errors import MalformedError, as_event
from wholestream._model.events import Event
from wholestream._model.json import obj
from wholestream._model.log import warn_once
from wholestream._model.payload import first_object
from wholestream._model.reply import StreamError
from wholestream._model.report import Report
from wholestream._model.reporter import Reporter
from wholestream._text.printable import quote
from wholestream._wires.sse import SSE

CANNOT_RESTART = "restarts=True does nothing here, since the stream's client was not wrapped with resume"
_ADDED_BY_THE_SDK = {"sdk_http_response", "automatic_function_calling_history", "parsed"}  # google-genai's


class Origin(NamedTuple):
    """An SDK whose streams are read by their events."""

    package: str
    api: Api
    may_restart: bool  # it keeps no copy of the reply, in which discarded text would stay


_ORIGINS = (
    Origin("ollama", OLLAMA, may_restart=True),
    Origin("cohere", COHERE, may_restart=True),
    Origin("huggingface_hub", CHAT, may_restart=True),
    Origin("google.genai._gaos", INTERACTIONS, may_restart=True),  # it has a response, but may go on in another
    Origin("google.genai", GEMINI, may_restart=False),
    Origin("litellm", CHAT, may_restart=False),
)
BEDROCK = Origin("botocore", CONVERSE, may_restart=True)  # only behind a tracer's proxy


def origin_of(source: object) -> Origin | None:
    """A generator belongs to the module of its function, and anything else to that of its class."""
    frame = None
    if type(source) is GeneratorType:
        frame = source.gi_frame
    elif type(source) is AsyncGeneratorType:
        frame = source.ag_frame
    return _origin_of_module(frame.f_globals.get("__name__") if frame else type(source).__module__)


@lru_cache(maxsize=64)
def _origin_of_module(module: str) -> Origin | None:
    return next((origin for origin in _ORIGINS if f"{module}.".startswith(f"{origin.package}.")), None)


class SdkEvents:
    """An iterator of bytes, sync or async as its source is."""

    def __init__(self, source: Any, origin: Origin, reporter: Reporter, *, is_async: bool, restarts: bool) -> None:
        """`reporter` is that of the engine which will read those bytes."""
        self.clients_report: Report | None = None
        self.refusal: Exception | None = None  # what the SDK raised in place of a stream, such as for a wrong model
        self._events = aiter(source) if is_async else iter(source)
        self.on_restart: Callable[[Event], object] | None = None  # tells that engine that the reply begins again
        self._reporter = reporter
        self._may_restart = restarts and origin.may_restart
        self._has_begun = False
        self._can_restart = False
        if restarts and not origin.may_restart:
            warn_once(f"restarts=True does nothing here, since {origin.package} keeps its own copy of the reply")

    def __iter__(self) -> Self:
        return self

    def __aiter__(self) -> Self:
        return self

    def __next__(self) -> bytes:
        token = LISTENER.set(self._meet)
        try:
            return self._as_bytes(next(self._events))
        except StopIteration:
            raise
        except Exception as error:
            return self._as_error_event(error)
        finally:
            LISTENER.reset(token)

    async def __anext__(self) -> bytes:
        token = LISTENER.set(self._meet)
        try:
            return self._as_bytes(await anext(self._events))
        except StopAsyncIteration:
            raise
        except Exception as error:
            return self._as_error_event(error)
        finally:
            LISTENER.reset(token)

    def _meet(self, clients: Protection) -> None:
        """The SDK has begun to read the body of a wrapped client."""
        if clients.reporter.is_off:
            return
        clients.reporter.is_for_iterator = True
        self.clients_report = clients.reporter.report
        self._reporter.is_echo = True
        if self._may_restart and self.on_restart:
            self._can_restart = clients.allow_restarts(self.on_restart)

    def _as_bytes(self, event: Any) -> bytes:
        if self._may_restart and not (self._has_begun or self._can_restart):
            warn_once(CANNOT_RESTART)
        self._has_begun = True
        if isinstance(event, bytes):  # some of LiteLLM's streams are not parsed
            return event
        if hasattr(event, "model_dump"):
            event = event.model_dump(
                mode="json", by_alias=True, exclude_none=True, exclude=_ADDED_BY_THE_SDK, warnings=False
            )
        if type(event) is dict and "chunk" in event:  # boto3's `invoke`
            return _as_sse(obj(event["chunk"]).get("bytes", b""))
        return b"data: %s\n\n" % json.dumps(event, separators=(",", ":"), default=_as_base64).encode()

    def _as_error_event(self, error: Exception) -> bytes:
        """The SDK has raised. If that is not about the connection, the engine learns of it as of a server's error."""
        known = self.clients_report.error if self.clients_report else None
        if not (self._has_begun or known):
            self.refusal = error
        if self.refusal or is_drop(error):
            raise error
        if not known and isinstance(error, ValueError):
            known = MalformedError(f"the SDK could not read an event: {quote(repr(error))}")
        if isinstance(known, StreamError):
            return self._as_bytes(as_event(known))
        return self._as_bytes({"error": {"message": str(error), "code": _status_of(error)}})


def _as_sse(data: bytes) -> bytes:
    name = MESSAGES.event_name(first_object(data))
    return SSE.write_anew(Event("event", None, name, data.replace(b"\n", b" ")))


def _as_base64(blob: bytes) -> str:
    return b64encode(blob).decode()


def _status_of(error: Exception) -> int | None:
    statuses = (getattr(error, name, None) for name in ("status_code", "code"))
    return next((status for status in statuses if type(status) is int and status >= 400), None)
