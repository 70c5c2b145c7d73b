"""The `wholestream` command.

`commands.py` parses the arguments, and calls `run` in `demo.py`, `inspect.py` or `check.py`. The last two read bodies
through the engine with `examine.py`. `wholestream run` has a package of its own, `_launch`.
"""

import sys
from collections.abc import Sequence


def main(argv: Sequence[str] | None = None) -> int:
    argv = sys.argv[1:] if argv is None else list(argv)
    if argv[:1] == ["run"]:  # it must not wait for the imports of the other commands
        from wholestream._launch.command import run

        return run(argv[1:])
    from wholestream._cli import commands

    return commands.main(argv)
