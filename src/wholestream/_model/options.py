"""The options that every entry point takes. Each is declared once, with its type, its default and its check."""

from collections.abc import Callable, Collection, Mapping, Sequence
from os import PathLike
from typing import TYPE_CHECKING, Annotated, Any, Literal, NamedTuple, TypedDict, cast, get_args

from wholestream._model.targets import checked_fallbacks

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

_NEED_RESUME = ("prefill", "hold", "resume_within", "resume_after", "fallback")

# Public reports show healthy models that were silent for 330 s and 510 s. So the first timer only asks again, and the
# one that can fail a reply is much longer.
_CHAT = {"resume": 3, "resume_after": 300, "stall_timeout": 900}
PRESETS: dict[str, dict[str, Any]] = {
    "chat": _CHAT,
    "agent": _CHAT | {"hold": "reply", "fix": frozenset({"leaked_calls"}), "reject": frozenset(REJECTS)},
}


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


def _is_preset(value: object) -> bool:
    return value in (None, *PRESETS)


def _is_size(value: object) -> bool:
    return isinstance(value, int) and not isinstance(value, bool) and value > 0


def _is_count(value: object) -> bool:
    return type(value) is int and value >= 0


def _is_folder(value: object) -> bool:
    return value is None or isinstance(value, PathLike) or (isinstance(value, str) and value != "")


class Options(TypedDict, total=False):
    """The keywords that every entry point takes."""

    preset: Annotated[Literal["agent", "chat"] | None, _Check(None, _is_preset, 'None, "agent" or "chat"')]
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
    resume_after: Annotated[float | None, _Check(None, _is_seconds, "None or seconds above 0")]
    fallback: Annotated[Sequence[Mapping[str, str]] | None, _Check((), lambda value: True, "checked on its own")]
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
        if any(_is_given(name, setting) for setting in settings):
            raise ValueError(f"{name} says how to resume a reply, so it needs resume too, such as resume=3")
    return options


def _is_given(name: str, setting: Mapping[str, Any]) -> bool:
    """What a preset has brought does not count, so that `resume=0` can stand beside one."""
    preset = PRESETS.get(setting.get("preset") or "", {})
    return bool(setting.get(name)) and setting[name] != preset.get(name)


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
            shown = "" if name == "rules" else f", not {value!r}"  # a rule may hold a key
            raise ValueError(f"{name} must be {_CHECKS[name].allowed}{shown}")
    options = cast(Options, PRESETS.get(given.get("preset") or "", {}) | dict(given))
    if "fallback" in options:
        options["fallback"] = cast(Any, checked_fallbacks(options["fallback"]))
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
            f"{entry_point} only reads a stream, and cannot send its request again; "
            "give resume or a preset to wrap() instead"
        )
    if options["rules"]:
        raise TypeError(f"{entry_point} only reads a stream, and has no request to match; give rules to wrap() instead")


def check_for_everyone(options: Options) -> None:
    """`wrap_all` sees the requests for every host and model, and one fallback cannot be right for them all."""
    unnamed = [rule for rule in options["rules"] if all(rule.get(key, "*") == "*" for key in PATTERNS)]
    if options["fallback"] or any(rule.get("fallback") for rule in unnamed):
        raise ValueError(
            "for all clients at once, fallback must be inside a rule that names a host or a model, "
            'such as rules=[{"host": "api.openai.com", "fallback": [...]}]'
        )
