"""`load_options`: the options in a TOML file. A file that one release accepts must work in every later one."""

import json
import os
import sys
from collections.abc import Callable
from importlib import import_module
from typing import Any, cast

from wholestream._model.options import DEFAULTS, Options, resolve

_FUNCTIONS = ("on_end", "on_repair", "token_bytes")

FunctionLoader = Callable[[str, str], object]  # takes a key and its `"module:function"`


def load_options(path: str | os.PathLike[str]) -> Options:
    """The options and `[[rules]]` in a TOML file, as keywords for `wrap` or `wrap_all`.

    A function is named as `"module:function"`. Its module is imported from Python's path, or from beside the file.

    Raises:
        ValueError: It is not TOML, or has a misspelt key or a bad value. The message names the file and the key.
        OSError: It cannot be read.
    """
    return options_in(read_table(path), path)


def read_table(path: str | os.PathLike[str]) -> dict[str, Any]:
    import tomllib  # not above, since a program under `wholestream run` needs only the rest of this module

    with open(path, "rb") as file:
        data = file.read()
    try:
        return tomllib.loads(data.decode(json.detect_encoding(data)))  # Notepad may begin with a byte order mark
    except (ValueError, RecursionError) as error:
        raise ValueError(f"{os.fspath(path)} is not valid TOML: {error}") from None


def options_in(table: dict[str, Any], path: str | os.PathLike[str]) -> Options:
    """The checked options in the table that was read from `path`."""
    folder = os.path.dirname(os.path.abspath(path))
    try:
        options = with_values(table, lambda key, name: find_function(key, name, folder))
        resolve(options)
    except (TypeError, ValueError) as error:
        raise ValueError(f"{os.fspath(path)}: {error}") from error.__cause__
    return options


def with_values(table: dict[str, Any], find: FunctionLoader) -> Options:
    """Put in what TOML cannot say: functions, and `None`, for which it has `false`."""
    options = dict(table)
    for key, value in table.items():
        is_none_by_default = DEFAULTS.get(key, False) is None
        if (value is False and is_none_by_default) or (key == "fallback" and value is False):
            options[key] = None
        elif key == "fallback" and _holds_a_key(value):
            raise ValueError("a file must not hold a key; name the variable that has it with api_key_env")
        elif key in _FUNCTIONS:
            options[key] = find(key, value)
        elif key == "subscribe" and type(value) is list:
            options[key] = [find(key, name) for name in value]
        elif key == "rules" and type(value) is list:
            options[key] = [_rule_with_values(rule, find) for rule in value]
    return cast(Options, options)


def _holds_a_key(fallbacks: object) -> bool:
    return type(fallbacks) is list and any(type(entry) is dict and "api_key" in entry for entry in fallbacks)


def _rule_with_values(rule: object, find: FunctionLoader) -> object:
    if type(rule) is not dict:
        return rule  # `resolve` says what is wrong with it
    return with_values(rule, find)


def find_function(key: str, name: object, folder: str) -> Any:
    """Import the function that an option names, from Python's path or else from `folder`."""
    text = name if isinstance(name, str) else ""
    module, _, attributes = text.partition(":")
    if not module or not attributes:
        raise ValueError(f'{key} must name a function as "module:function", not {name!r}')
    is_added = folder not in sys.path
    if is_added:
        sys.path.append(folder)
    try:
        found = import_module(module)
        for attribute in attributes.split("."):
            found = getattr(found, attribute)
    except Exception as error:
        raise ValueError(f"{key} names {name!r}, which cannot be loaded: {type(error).__name__}: {error}") from error
    finally:
        if is_added:
            sys.path.remove(folder)
    return found
