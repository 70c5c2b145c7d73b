"""Notice a command that starts Python in a way that ignores `PYTHONPATH` or `sitecustomize`."""

import os
import re

_PYTHON = re.compile(r"(?:python|pypy)[\d.]*[tw]?(?:\.exe)?")
_FLAGS = re.compile(r"-([^cmXW-]*)([cmXW]?)(.*)", re.DOTALL)  # plain ones, then perhaps one with its value


def isolating_flag(command: list[str]) -> str | None:
    """`-I`, `-E` or `-S`, if the command or its program's `#!` line gives Python that."""
    flag = _flag_in(command)
    if flag:
        return flag
    return _flag_in(_first_line_of(command[0]))


def _flag_in(words: list[str]) -> str | None:
    rest = iter(_after_python(words))
    for word in rest:
        flags = _FLAGS.fullmatch(word)
        if not flags:
            return None
        plain, with_value, value = flags.groups()
        for letter in "IES":
            if letter in plain:
                return f"-{letter}"
        if with_value in ("c", "m"):  # the rest belongs to the program
            return None
        if with_value and not value:  # the next word is its value
            next(rest, None)
    return None


def _after_python(words: list[str]) -> list[str]:
    """The words that follow the name of Python, if a command has that."""
    for position, word in enumerate(words):
        if _PYTHON.fullmatch(os.path.basename(word)):
            return words[position + 1 :]
    return []


def _first_line_of(program: str) -> list[str]:
    """The words of a program's `#!` line. pipx, for one, writes `-E` there."""
    path = _path_of(program)
    if path is None:
        return []
    with open(path, "rb") as file:
        line = file.readline(1000)
    if not line.startswith(b"#!"):
        return []
    return os.fsdecode(line[2:]).split()


def _path_of(program: str) -> str | None:
    """Find a program as `shutil.which` does, which is slow to import."""
    folders = [""] if os.sep in program else os.get_exec_path()
    for folder in folders:
        path = os.path.join(folder, program)
        if os.path.isfile(path) and os.access(path, os.R_OK | os.X_OK):
            return path
    return None
