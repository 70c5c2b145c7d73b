"""The options that every entry point takes. Each is declared once, with its type, its default and its check."""

from collections.abc import Callable, Collection, Mapping, Sequence
from os import PathLike
from typing import TYPE_CHECKING, Annotated, Any, Literal, NamedTuple, TypedDict, cast, get_args

if TYPE_CHECKING:
    from wholestream._model.repairs import Repair
    from wholestream._model.report import Report

KnownApi = Literal[
    "chat", "completions", "responses", "messages", "gemini", "ollama", "converse", "cohere", "interactions"
]
ApiName = Literal[KnownApi, "other"]
FixName = Literal[
    "byte_tokens",
    "mojibake",
    "special_tokens",
    "parse_error",
    "chunk_shape",
    "tool_calls",
    "line_separators",
    "leaked_calls",
]
RejectName = Literal["empty_reply", "broken_call", "leaked_call", "loop"]
FIXES: tuple[FixName, ...] = get_args(FixName)
REJECTS: tuple[RejectName, ...] = get_args(RejectName)
PATTERNS = ("host", "model")  # the keys of a rule that are no options

_NEED_RESUME = ("prefill", "hold", "resume_within")


class _Check(NamedTuple):
    """An option's default, a test for its values, and the words that say what passes the test."""

    default: Any
    allows: Callable[[Any], bool]
    allowed: str


def _switch(*, default: bool) -> _Check:
    return _Check(default, lambda value: isinstance(value, bool), "True or False")


def is_plain_function(value: object) -> bool:
    import inspect  # not above, since `wholestream run` must check a file quickly

    return callable(value) and not inspect.iscoroutinefunction(value)


def _function(purpose: str) -> _Check:
    allowed = f"None or a plain (not async) callable {purpose}"
    return _Check(None, lambda value: value is None or is_plain_function(value), allowed)


def _list(allows: Callable[[Any], bool], of_what: str) -> _Check:
    return _Check((), lambda value: isinstance(value, list | tuple) and all(map(allows, value)), f"a list of {of_what}")


def _names(names: tuple[str, ...]) -> _Check:
    def allows(value: object) -> bool:
        return value is None or (isinstance(value, Collection) and all(name in names for name in value))

    return _Check(frozenset(), allows, f"a list of names from {', '.join(names)}")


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

    api: Annotated[ApiName | None, _Check(None, _is_api_name, f"None or one of {', '.join(get_args(ApiName))}")]
    on_repair: Annotated[Callable[["Repair"], object] | None, _function("that takes a Repair")]
    strict: Annotated[bool, _switch(default=False)]
    require_end: Annotated[bool, _switch(default=True)]
    require_whole_calls: Annotated[bool, _switch(default=True)]
    stall_timeout: Annotated[float | None, _Check(None, _is_seconds, "None or seconds above 0")]
    max_event_bytes: Annotated[int, _Check(64 * 1024 * 1024, _is_size, "a positive integer")]
    fix: Annotated[Collection[FixName], _names(FIXES)]
    reject: Annotated[Collection[RejectName], _names(REJECTS)]
    token_bytes: Annotated[Callable[[int], bytes] | None, _function("from a token id to its bytes")]
    resume: Annotated[int, _Check(0, _is_count, "a number of further attempts, 0 or more")]
    resume_within: Annotated[float | None, _Check(None, _is_seconds, "None or seconds above 0")]
    hold: Annotated[Literal["reply", "reasoning"] | None, _Check(None, _is_hold, 'None, "reply" or "reasoning"')]
    prefill: Annotated[bool, _switch(default=False)]
    observe: Annotated[bool, _switch(default=False)]
    on_end: Annotated[Callable[["Report"], object] | None, _function("that takes a Report")]
    capture: Annotated[str | PathLike[str] | None, _Check(None, _is_folder, "None or the path of a folder")]
    rules: Annotated[Sequence[Mapping[str, Any]], _list(lambda rule: isinstance(rule, Mapping), "dicts")]
    subscribe: Annotated[
        Sequence[Callable[["Report"], object]], _list(is_plain_function, "plain (not async) callables")
    ]


_CHECKS: dict[str, _Check] = {name: get_args(hint)[1] for name, hint in Options.__annotations__.items()}
DEFAULTS = cast(Options, {name: check.default for name, check in _CHECKS.items()})


def resolve(given: Mapping[str, Any], base: Options = DEFAULTS) -> Options:
    """Check the options that a user gave, and take the others from `base`. The result has every key."""
    if not given:
        return base
    options = base | checked(given)
    settings = [options, *options["rules"]]
    if any(setting.get("resume") for setting in settings):
        return options
    for name in _NEED_RESUME:
        if any(setting.get(name) for setting in settings):
            raise ValueError(f"{name} says how to resume a reply, so it needs resume too, such as resume=3")
    return options


def checked(given: Mapping[str, Any]) -> Options:
    if not given:
        return {}
    for name, value in given.items():
        if name not in _CHECKS:
            raise TypeError(
                f"unknown option {name!r}; the options are {', '.join(_CHECKS)}, "
                "and for deltas() and adeltas() also think_tags, graphemes, raw and restarts"
            )
        if not _CHECKS[name].allows(value):
            raise ValueError(f"{name} must be {_CHECKS[name].allowed}, not {value!r}")
    options = cast(Options, dict(given))
    if "fix" in options:
        options["fix"] = frozenset(options["fix"] or ())
    if "reject" in options:
        options["reject"] = frozenset(options["reject"] or ())
    if "rules" in options:
        options["rules"] = [_checked_rule(number, rule) for number, rule in enumerate(options["rules"], 1)]
    return options


def _checked_rule(number: int, rule: Mapping[str, Any]) -> dict[str, Any]:
    patterns = {key: rule[key] for key in PATTERNS if key in rule}
    try:
        for key, value in rule.items():
            if key in ("rules", "subscribe"):
                raise ValueError(f"{key} cannot be inside a rule")
            if key in patterns and not isinstance(value, str):
                raise ValueError(f'{key} must be a shell pattern such as "qwen*", not {value!r}')
        return patterns | dict(checked({key: value for key, value in rule.items() if key not in patterns}))
    except (TypeError, ValueError) as error:
        raise type(error)(f"rule {number}: {error}") from None


def refuse_sending(options: Options, entry_point: str) -> None:
    """Some options need the request."""
    if options["resume"]:
        raise TypeError(
            f"{entry_point} only reads a stream, and cannot send its request again; give resume to wrap() instead"
        )
    if options["rules"]:
        raise TypeError(f"{entry_point} only reads a stream, and has no request to match; give rules to wrap() instead")
