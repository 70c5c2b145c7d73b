"""What the streams of one client share. They may be in different threads, and none of this needs a lock."""

from typing import Any, NamedTuple

from wholestream._model.json import Json
from wholestream._resume.health import Health
from wholestream._resume.refusals import Refused

_MOST_REMEMBERED = 256  # targets, and probes


class Support(NamedTuple):
    """How a server continues a text."""

    form: Json  # the extra fields that it needs
    echoes: bool  # its output begins with the text that it was given
    bare_tokens: int  # in the probe's prompt


class Probe:
    """One stream asks a server whether it continues a text, and the others wait for the answer."""

    def __init__(self) -> None:
        self.is_over = False
        self.is_answered = False
        self.support: Support | None = None
        self.refused: Refused | None = None


class Memory:
    """What is known of each server."""

    def __init__(self) -> None:
        self._probes: dict[str, Probe] = {}
        self._health: dict[tuple[str, str | None, int], Health] = {}

    def probe_for(self, key: str, own: Probe) -> Probe:
        """The probe that answers this question. If that is `own`, the caller must carry it out."""
        if len(self._probes) >= _MOST_REMEMBERED and key not in self._probes:
            self._probes.clear()
        return self._probes.setdefault(key, own)

    def forget_probe(self, key: str) -> None:
        self._probes.pop(key, None)

    def health_of(self, host: str, model: str | None, account: int) -> Health:
        """`account` is a hash of the key, since each key has rate limits of its own."""
        key = (host, model, account)
        if health := self._health.get(key):
            return health
        if len(self._health) >= _MOST_REMEMBERED:
            self._health.clear()
        return self._health.setdefault(key, Health())


class Client:
    """The app's client. Closing it ends its streams with the same exception as a lost connection does."""

    def __init__(self, memory: Memory | None = None, http: Any = None) -> None:
        """`http` is the HTTP client, where we are not told of its closing and must ask."""
        self.memory = memory or Memory()
        self._http = http
        self._is_closed = False

    @property
    def is_closed(self) -> bool:
        return self._is_closed or bool(self._http and self._http.is_closed)

    def in_use(self) -> "Client":
        """It has sent a request. A transport may be used again after it was closed, and is then a new client."""
        return Client(self.memory, self._http) if self._is_closed else self

    def note_closed(self) -> None:
        self._is_closed = True
