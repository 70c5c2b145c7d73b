"""The `wholestream` logger."""

import logging
import sys
from functools import lru_cache
from typing import Any

_logger = logging.getLogger("wholestream")
_logger.addHandler(logging.NullHandler())
_last_resort: list[logging.Handler] = []  # only under `wholestream run`


def show_warnings() -> None:
    """Make warnings reach standard error, even if the app sets up no logging, or disables our logger."""
    handler = logging.StreamHandler()
    handler.setFormatter(logging.Formatter("wholestream: %(levelname)s: %(message)s"))
    _last_resort[:] = [handler]


def is_logged(level: int) -> bool:
    """Whether a message of this level would be shown, and so is worth making."""
    if _logger.isEnabledFor(level):
        return True
    return level >= logging.WARNING and bool(_last_resort)


def log(
    level: int, message: str, fields: dict[str, Any] | None = None, *, exc_info: bool = False, must_show: bool = False
) -> None:
    """Log a message. With `must_show`, `wholestream run` shows it whatever its level, as it does a warning."""
    _logger.log(level, "%s", message, extra=fields, exc_info=exc_info)
    if level < logging.WARNING and not must_show:
        return
    if not _last_resort or _reaches_standard_error(level):
        return
    error = sys.exc_info() if exc_info else None
    record = _logger.makeRecord(_logger.name, level, fn="", lno=0, msg="%s", args=(message,), exc_info=error)
    _last_resort[0].handle(record)


def warn(message: str) -> None:
    log(logging.WARNING, message)


@lru_cache(maxsize=1024)
def warn_once(message: str) -> None:
    warn(message)


def _reaches_standard_error(level: int) -> bool:
    """Whether the app's own logging shows a message of this level there, so that ours would be a second copy."""
    if not _logger.isEnabledFor(level):
        return False
    handlers = list(_logger.handlers)
    if _logger.propagate:
        handlers += logging.root.handlers
    streams = [getattr(handler, "stream", None) for handler in handlers if handler.level <= level]
    return sys.stderr in streams
