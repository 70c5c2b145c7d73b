"""Where else a reply may be asked for. These hold keys, so a `repr` shows only a host and a model."""

import os
from collections.abc import Mapping
from typing import Any
from urllib.parse import urlsplit

_KEYS = ("model", "base_url", "api_key", "api_key_env")


class Fallback:
    """One entry of the option `fallback`, checked. What it leaves out stays as in the app's request."""

    def __init__(self, model: str | None, base_url: str | None, api_key: str | None) -> None:
        self.model = model
        self.base_url = base_url
        self.api_key = api_key

    def __repr__(self) -> str:
        return f"Fallback(model={self.model!r}, host={urlsplit(self.base_url or '').hostname!r})"


class Target:
    """A fallback as it applies to one request."""

    def __init__(self, url: str, model: str | None, body: bytes, api_key: str | None, *, is_other_host: bool) -> None:
        self.url = url
        self.model = model
        self.body = body
        self.api_key = api_key
        self.is_other_host = is_other_host

    def __repr__(self) -> str:
        return f"Target(model={self.model!r}, host={urlsplit(self.url).hostname!r})"


def checked_fallbacks(entries: object) -> list[Fallback]:
    """A key is read from its variable now, so that a missing one shows at the start and not in an outage."""
    if entries is None:
        return []
    if not isinstance(entries, list | tuple):
        raise ValueError('fallback must be a list of dicts, such as [{"model": "smaller"}]')
    fallbacks = []
    for number, entry in enumerate(entries, 1):
        try:
            fallbacks.append(entry if isinstance(entry, Fallback) else _checked(entry))
        except ValueError as error:
            raise ValueError(f"fallback {number}: {error}") from None
    return fallbacks


def _checked(entry: Any) -> Fallback:
    if not isinstance(entry, Mapping) or not entry:
        raise ValueError(f"it must be a dict with some of {', '.join(_KEYS)}")
    for key, value in entry.items():
        if key not in _KEYS:
            raise ValueError(f"unknown key {key!r}; the keys are {', '.join(_KEYS)}")
        if not (isinstance(value, str) and value.strip()):
            raise ValueError(f"{key} must be a string that is not empty")
    if "base_url" in entry:
        _check_base_url(entry["base_url"])
    return Fallback(entry.get("model"), entry.get("base_url"), _key_of(entry))


def _check_base_url(url: str) -> None:
    try:
        place = urlsplit(url)
        is_sound = place.scheme in ("http", "https") and bool(place.hostname) and place.port != 0
    except ValueError:
        is_sound = False
    if not is_sound or not url.isprintable() or " " in url:
        raise ValueError("base_url must be a URL that begins with https:// or http://")
    if "@" in place.netloc:
        raise ValueError("base_url must not hold credentials; give api_key or api_key_env")


def _key_of(entry: Mapping[str, str]) -> str | None:
    if "api_key" in entry and "api_key_env" in entry:
        raise ValueError("give api_key or api_key_env, not both")
    key = entry.get("api_key")
    if variable := entry.get("api_key_env"):
        key = os.environ.get(variable, "").strip()
        if not key:
            is_a_name = variable.isidentifier() and variable.isupper()  # otherwise it may be the key itself
            raise ValueError(f"the variable {variable if is_a_name else 'that api_key_env names'} is not set")
    if key is None:
        return None
    key = key.strip()
    if not (key.isascii() and key.isprintable()):
        raise ValueError("its key has a character that no header can hold")
    return key
