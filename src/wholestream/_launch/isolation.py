"""Notice a command that starts Python in a way that ignores `PYTHONPATH` or `sitecustomize`."""

import os
import re

_PYTHON = re.compile(r"(?:python|pypy)[\d.]*[tw]?(?:\.exe)?")
_FLAGS = re.compile(r"-([^cmXW-]*)([cmXW]?)(.*)", re.DOTALL)  # plain ones, then perhaps one with its value


def isolating_flag(command: list[str]) -> str | None:
    """`-I`, `-E` or `-S`, if the command or its program's `#!` line gives Python that."""
    return _flag_in(command) or _flag_in(_first_line_of(command[0]))


def _flag_in(words: list[str]) -> str | None:
    rest = iter(words)
    if not any(_PYTHON.fullmatch(os.path.basename(word)) for word in rest):
        return None
    for word in rest:  # these follow the name of Python
        flags = _FLAGS.fullmatch(word)
        if not flags:
            return None
        plain, with_value, value = flags.groups()
        for letter in "IES":
            if letter in plain:
                return f"-{letter}"
        if with_value in ("c", "m"):
            return None
        if with_value and not value:
            next(rest, None)
    return None


def _first_line_of(program: str) -> list[str]:
    """pipx, for one, writes `-E` there."""
    for folder in [""] if os.sep in program else os.get_exec_path():
        path = os.path.join(folder, program)
        if os.path.isfile(path) and os.access(path, os.R_OK | os.X_OK):
            with open(path, "rb") as file:
                line = file.readline(1000)
            return os.fsdecode(line[2:]).split() if line.startswith(b"#!") else []
    return []
