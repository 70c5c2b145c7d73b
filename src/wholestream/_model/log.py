"""The `wholestream` logger."""

import logging
import sys
from functools import lru_cache
from typing import Any

_logger = logging.getLogger("wholestream")
_logger.addHandler(logging.NullHandler())
_last_resort: list[logging.Handler] = []  # only under `wholestream run`


def show_warnings() -> None:
    """From now on they reach standard error, even if the app sets up no logging, or disables our logger."""
    handler = logging.StreamHandler()
    handler.setFormatter(logging.Formatter("wholestream: %(levelname)s: %(message)s"))
    _last_resort[:] = [handler]


def is_logged(level: int) -> bool:
    return _logger.isEnabledFor(level) or (level >= logging.WARNING and bool(_last_resort))


def log(
    level: int, message: str, fields: dict[str, Any] | None = None, *, exc_info: bool = False, must_show: bool = False
) -> None:
    """With `must_show`, `wholestream run` shows it as it does a warning."""
    _logger.log(level, "%s", message, extra=fields, exc_info=exc_info)
    if (must_show or level >= logging.WARNING) and _last_resort and not _reaches_standard_error(level):
        error = sys.exc_info() if exc_info else None
        _last_resort[0].handle(_logger.makeRecord(_logger.name, level, "", 0, "%s", (message,), error))


def warn(message: str) -> None:
    log(logging.WARNING, message)


@lru_cache(maxsize=1024)
def warn_once(message: str) -> None:
    warn(message)


def _reaches_standard_error(level: int) -> bool:
    handlers = _logger.handlers + logging.root.handlers if _logger.propagate else _logger.handlers
    streams = [getattr(handler, "stream", None) for handler in handlers if handler.level <= level]
    return _logger.isEnabledFor(level) and sys.stderr in streams
