"""The options that every entry point takes, their defaults and their checks."""

import inspect
from collections.abc import Callable, Collection, Mapping
from dataclasses import dataclass
from typing import Any, Literal, Self, TypedDict, get_args

from wholestream._model.report import Repair

ApiName = Literal["chat", "completions", "responses", "messages", "other"]
FIXES = ("byte_tokens", "mojibake", "special_tokens", "parse_error")


class Options(TypedDict, total=False):
    """The keywords, for type checkers."""

    api: ApiName | None
    on_repair: Callable[[Repair], object] | None
    strict: bool
    require_end: bool
    stall_timeout: float | None
    max_event_bytes: int
    fix: Collection[str]
    token_bytes: Callable[[int], bytes] | None


@dataclass(frozen=True)
class Settings:
    api: ApiName | None = None
    on_repair: Callable[[Repair], object] | None = None
    strict: bool = False
    require_end: bool = True
    stall_timeout: float | None = None
    max_event_bytes: int = 64 * 1024 * 1024
    fix: Collection[str] = ()
    token_bytes: Callable[[int], bytes] | None = None

    @classmethod
    def of(cls, options: Mapping[str, Any]) -> Self:
        for name, value in options.items():
            if name not in _CHECKS:
                raise TypeError(
                    f"unknown option {name!r}; the options are {', '.join(_CHECKS)}, "
                    "and for deltas() and adeltas() also think_tags and graphemes"
                )
            is_valid, accepted = _CHECKS[name]
            if not is_valid(value):
                raise ValueError(f"{name} must be {accepted}, not {value!r}")
        return cls(**{**options, "fix": frozenset(options.get("fix") or ())})


def _is_function(value: object) -> bool:
    return value is None or (callable(value) and not inspect.iscoroutinefunction(value))


def _is_positive(value: Any, kind: Any) -> bool:
    return isinstance(value, kind) and not isinstance(value, bool) and value > 0


def _names_fixes(value: object) -> bool:
    return value is None or (isinstance(value, Collection) and all(name in FIXES for name in value))


_CHECKS: dict[str, tuple[Callable[[Any], bool], str]] = {
    "api": (lambda value: value in (None, *get_args(ApiName)), f"None or one of {', '.join(get_args(ApiName))}"),
    "on_repair": (_is_function, "None or a plain (not async) callable that takes a Repair"),
    "strict": (lambda value: isinstance(value, bool), "True or False"),
    "require_end": (lambda value: isinstance(value, bool), "True or False"),
    "stall_timeout": (lambda value: value is None or _is_positive(value, int | float), "None or seconds above 0"),
    "max_event_bytes": (lambda value: _is_positive(value, int), "a positive integer"),
    "fix": (_names_fixes, f"a list of names from {', '.join(FIXES)}"),
    "token_bytes": (_is_function, "None or a plain (not async) callable from a token id to its bytes"),
}
