"""The options that every entry point takes. Each is declared once, with its type, its default and its check."""

import inspect
from collections.abc import Callable, Collection, Mapping
from os import PathLike
from typing import Annotated, Any, Literal, NamedTuple, TypedDict, cast, get_args

from wholestream._model.report import Repair, Report

KnownApi = Literal[
    "chat", "completions", "responses", "messages", "gemini", "ollama", "converse", "cohere", "interactions"
]
ApiName = Literal[KnownApi, "other"]
FIXES = (
    "byte_tokens",
    "mojibake",
    "special_tokens",
    "parse_error",
    "chunk_shape",
    "tool_calls",
    "line_separators",
    "leaked_calls",
)
REJECTS = ("empty_reply", "broken_call", "leaked_call", "loop")


class _Rule(NamedTuple):
    """An option's default, a test for its values, and the words that say what passes the test."""

    default: Any
    allows: Callable[[Any], bool]
    allowed: str


def _switch(*, default: bool) -> _Rule:
    return _Rule(default, lambda value: isinstance(value, bool), "True or False")


def _function(purpose: str) -> _Rule:
    def allows(value: object) -> bool:
        return value is None or (callable(value) and not inspect.iscoroutinefunction(value))

    return _Rule(None, allows, f"None or a plain (not async) callable {purpose}")


def _names(names: tuple[str, ...]) -> _Rule:
    def allows(value: object) -> bool:
        return value is None or (isinstance(value, Collection) and all(name in names for name in value))

    return _Rule(frozenset(), allows, f"a list of names from {', '.join(names)}")


def _is_api_name(value: object) -> bool:
    return value is None or value in get_args(ApiName)


def _is_seconds(value: object) -> bool:
    return value is None or (isinstance(value, int | float) and not isinstance(value, bool) and value > 0)


def _is_hold(value: object) -> bool:
    return value in (None, "reply", "reasoning")


def _is_size(value: object) -> bool:
    return isinstance(value, int) and not isinstance(value, bool) and value > 0


def _is_count(value: object) -> bool:
    return type(value) is int and value >= 0


def _is_folder(value: object) -> bool:
    return value is None or isinstance(value, PathLike) or (isinstance(value, str) and value != "")


class Options(TypedDict, total=False):
    """The keywords that every entry point takes."""

    api: Annotated[ApiName | None, _Rule(None, _is_api_name, f"None or one of {', '.join(get_args(ApiName))}")]
    on_repair: Annotated[Callable[[Repair], object] | None, _function("that takes a Repair")]
    strict: Annotated[bool, _switch(default=False)]
    require_end: Annotated[bool, _switch(default=True)]
    stall_timeout: Annotated[float | None, _Rule(None, _is_seconds, "None or seconds above 0")]
    max_event_bytes: Annotated[int, _Rule(64 * 1024 * 1024, _is_size, "a positive integer")]
    fix: Annotated[Collection[str], _names(FIXES)]
    reject: Annotated[Collection[str], _names(REJECTS)]
    token_bytes: Annotated[Callable[[int], bytes] | None, _function("from a token id to its bytes")]
    resume: Annotated[int, _Rule(0, _is_count, "a number of further attempts, 0 or more")]
    resume_within: Annotated[float | None, _Rule(None, _is_seconds, "None or seconds above 0")]
    hold: Annotated[Literal["reply", "reasoning"] | None, _Rule(None, _is_hold, 'None, "reply" or "reasoning"')]
    prefill: Annotated[bool, _switch(default=False)]
    observe: Annotated[bool, _switch(default=False)]
    on_end: Annotated[Callable[[Report], object] | None, _function("that takes a Report")]
    capture: Annotated[str | PathLike[str] | None, _Rule(None, _is_folder, "None or the path of a folder")]


_RULES: dict[str, _Rule] = {name: get_args(hint)[1] for name, hint in Options.__annotations__.items()}
DEFAULTS = cast(Options, {name: rule.default for name, rule in _RULES.items()})


def resolve(given: Mapping[str, Any], base: Options = DEFAULTS) -> Options:
    """Check the options that a user gave, and take the others from `base`. The result has every key."""
    if not given:
        return base
    options = base | checked(given)
    for name in ("prefill", "hold", "resume_within"):
        if options.get(name) and not options["resume"]:
            raise ValueError(f"{name} says how to resume a reply, so it needs resume too, such as resume=3")
    return options


def checked(given: Mapping[str, Any]) -> Options:
    for name, value in given.items():
        if name not in _RULES:
            raise TypeError(
                f"unknown option {name!r}; the options are {', '.join(_RULES)}, "
                "and for deltas() and adeltas() also think_tags, graphemes, raw and restarts"
            )
        if not _RULES[name].allows(value):
            raise ValueError(f"{name} must be {_RULES[name].allowed}, not {value!r}")
    options = cast(Options, dict(given))
    for key in ("fix", "reject"):
        if key in options:
            options[key] = frozenset(options[key] or ())
    return options


def refuse_resume(options: Options, entry_point: str) -> None:
    if options["resume"]:
        raise TypeError(
            f"{entry_point} only reads a stream, and cannot send its request again; give resume to wrap() instead"
        )
