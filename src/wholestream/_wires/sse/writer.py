"""Collect outgoing bytes: frames as they came, or events written anew."""

from wholestream._model.frame import Frame


class Writer:
    """Collects bytes until they are taken."""

    def __init__(self) -> None:
        self._pieces: list[bytes] = []
        self._owes_lf = False  # the last frame went out as it came, so a late LF belongs to it

    def forward(self, frame: Frame) -> None:
        self._pieces.append(frame.raw)
        self._owes_lf = True

    def late_lf(self) -> None:
        if self._owes_lf:
            self._pieces.append(b"\n")

    def write(self, data: str, name: bytes = b"", replacing: Frame | None = None) -> None:
        head = b"event: %s\n" % name if name else b""
        if replacing:
            head += replacing.extras
        self._add(f"{head.decode('utf-8', 'replace')}data: {data}\n\n".encode())

    def heartbeat(self, *, blank: bool = False) -> None:
        """A comment keeps a relay's connection alive. With no blank line, no SDK takes it for an event."""
        self._add(b"" if blank else b": heartbeat\n")

    def drop(self) -> None:
        """A frame does not go out, and so neither does a late LF after it."""
        self._add(b"")

    def take(self) -> bytes:
        out = b"".join(self._pieces)
        self._pieces.clear()
        return out

    def _add(self, piece: bytes) -> None:
        self._pieces.append(piece)
        self._owes_lf = False
