"""`capture`: save the body of a response that had a fault, as a file that `wholestream inspect` reads."""

import os
import tempfile
import time
from contextlib import suppress
from pathlib import Path

LARGEST_FILE = 8 * 1024 * 1024  # bytes
MOST_FILES = 100

_PREFIX = "wholestream-"


class Capture:
    """Collects one body. Nothing that the server sent goes into the file's name."""

    def __init__(self, folder: str | os.PathLike[str]) -> None:
        self._folder = Path(folder)
        self._body = bytearray()
        self._is_whole = True

    def add(self, chunk: bytes) -> None:
        room = LARGEST_FILE - len(self._body)
        self._body += chunk[:room]
        if len(chunk) > room:
            self._is_whole = False

    def save(self) -> str:
        """Write the file, which only its owner can read, and return its path. It may raise `OSError`."""
        self._folder.mkdir(mode=0o700, parents=True, exist_ok=True)
        self._remove_oldest()
        prefix = _PREFIX + time.strftime("%Y%m%dT%H%M%SZ-", time.gmtime())
        descriptor, path = tempfile.mkstemp(".sse" if self._is_whole else "-start.sse", prefix, self._folder)
        try:
            with open(descriptor, "wb") as file:
                file.write(self._body)
        except OSError:
            os.unlink(path)  # half a file would look like a stream that was cut
            raise
        return path

    def _remove_oldest(self) -> None:
        ours = sorted(self._folder.glob(f"{_PREFIX}[0-9]*T*Z-*.sse"))
        for path in ours[: max(len(ours) - MOST_FILES + 1, 0)]:
            with suppress(FileNotFoundError):  # another process was faster
                path.unlink()
