"""Decide the options of one request. Each of these overrides the one before it:

1. The client's, or `wrap_all`'s.
2. Its `rules` that match, in order.
3. The blocks of `wholestream.options`.
4. The variable `WHOLESTREAM`.
"""

from collections.abc import Callable, Mapping
from fnmatch import fnmatchcase
from typing import Any, cast
from urllib.parse import unquote, urlsplit

import msgspec

from wholestream._apis import match_for
from wholestream._client import switch
from wholestream._client.exchange import model_of
from wholestream._client.overrides import in_force
from wholestream._model.options import DEFAULTS, PATTERNS, Options
from wholestream._model.report import host_of
from wholestream._model.request import Request

_FOR_ITERATORS = ("api", "require_end", "max_event_bytes")  # without these they might fail on a healthy stream
_FOR_WATCHING = ("on_end", "on_repair", "subscribe", "capture")

Hook = Callable[[Any], object] | None


class Settings(msgspec.Struct):
    """With `is_off`, the body passes as it does under `observe`, and nothing looks at it unless an iterator does."""

    options: Options
    is_off: bool = False


def settings_for(base: Options, url: object, asked: Request) -> Settings:
    defaults, overrides = in_force()
    options = base | defaults if defaults else base
    for rule in overrides.get("rules", options["rules"]):
        if _matches(rule, str(url), asked):
            options = options | cast(Options, {key: value for key, value in rule.items() if key not in PATTERNS})
    return _switched(options | overrides if overrides else options)


def _matches(rule: Mapping[str, Any], url: str, asked: Request) -> bool:
    model = model_of(asked, match_for(unquote(urlsplit(url).path), asked)) or ""
    return _is_at(url, rule.get("host", "*").lower()) and fnmatchcase(model, rule.get("model", "*"))


def _is_at(url: str, pattern: str) -> bool:
    """The pattern is a host, with or without its port. It may be written as a base URL, as a fallback's is."""
    place = urlsplit(url)
    host_pattern, _, base_path = pattern.rpartition("://")[2].partition("/")
    if base_path and not fnmatchcase(place.path.lower(), f"/{base_path.rstrip('/')}/*"):
        return False
    return fnmatchcase(place.hostname or "", host_pattern) or fnmatchcase(host_of(url).lower(), host_pattern)


def _switched(options: Options) -> Settings:
    position = switch.position()
    if position == "off":
        kept = cast(Options, {key: options.get(key) for key in _FOR_ITERATORS})
        return Settings(DEFAULTS | kept | {"observe": True}, is_off=True)
    if position == "observe":
        return Settings(options | {"observe": True})
    return Settings(options)


def with_iterators_options(platform: Options, given: Options) -> Options:
    """`wrap_all`'s options with those of an iterator on top. No fix, guard or hook of either is switched off."""
    if platform["observe"]:  # the app must get what it would get without `wrap_all`, which still hears of it
        platform = DEFAULTS | cast(Options, {key: platform.get(key) for key in _FOR_ITERATORS + _FOR_WATCHING})
    merged = platform | given
    merged["fix"] = {*platform["fix"], *merged["fix"]}
    merged["reject"] = {*platform["reject"], *merged["reject"]}
    merged["subscribe"] = [*platform["subscribe"], *merged["subscribe"]]
    merged["on_end"] = _both(platform["on_end"], merged["on_end"])
    merged["on_repair"] = _both(platform["on_repair"], merged["on_repair"])
    return merged


def _both(first: Hook, second: Hook) -> Hook:
    if not first or not second or first == second:
        return first or second

    def call_both(argument: Any) -> None:
        try:
            first(argument)
        finally:
            second(argument)

    return call_both
