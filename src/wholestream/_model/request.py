"""What was asked, for the rules and stages that depend on it.

A request's body can be far larger than its reply. So it is scanned once, when a field is first wanted, and only the
fields that are wanted are decoded.
"""

from collections.abc import Container, Iterator, Mapping
from typing import Any

import msgspec

from wholestream._model import payload

_split_fields = msgspec.json.Decoder(dict[str, msgspec.Raw]).decode


class Request(Mapping[str, Any]):
    """A request's method, and the fields of its JSON body. It has no fields if the body is anything else.

    A stream of bare bytes has no known request, and so no method either.
    """

    def __init__(self, method: str = "", body: bytes = b"") -> None:
        self.method = method
        self.content = body
        self._undecoded: dict[str, msgspec.Raw] | None = None
        self._decoded: dict[str, Any] = {}

    def get(self, name: str, default: Any = None) -> Any:
        if name not in self._decoded:
            field = self._fields().get(name)
            if field is None:
                return default
            try:
                self._decoded[name] = msgspec.json.decode(field)
            except (msgspec.DecodeError, UnicodeDecodeError, RecursionError):  # such as half of a UTF-16 pair
                values = payload.read(bytes(field)).values
                self._decoded[name] = values[0] if values else None
        return self._decoded[name]

    def changed(self, fields: Mapping[str, Any], left_out: Container[str]) -> bytes:
        """The body with some fields set, and some left out. The others keep their bytes."""
        kept = {name: value for name, value in self._fields().items() if name not in left_out}
        return msgspec.json.encode({**kept, **fields})

    def __getitem__(self, name: str) -> Any:
        if name not in self:
            raise KeyError(name)
        return self.get(name)

    def __contains__(self, name: object) -> bool:
        return name in self._fields()

    def __iter__(self) -> Iterator[str]:
        return iter(self._fields())

    def __len__(self) -> int:
        return len(self._fields())

    def _fields(self) -> dict[str, msgspec.Raw]:
        if self._undecoded is None:
            try:
                self._undecoded = _split_fields(self.content)
            except (msgspec.DecodeError, UnicodeDecodeError, RecursionError):
                self._undecoded = {}
        return self._undecoded
