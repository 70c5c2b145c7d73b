"""The `wholestream run` command itself. Whatever it imports delays the program."""

import argparse
import json
import os
import signal
import sys

from wholestream._launch import VARIABLE
from wholestream._launch.isolation import isolating_flag

_STARTUP = os.path.join(os.path.dirname(os.path.abspath(__file__)), "startup")
_UNABLE = 2
# A shell exits with these two.
_NOT_EXECUTABLE = 126
_NOT_FOUND = 127


def run(argv: list[str]) -> int:
    """Become the program. An exit status is returned only if that fails, or on Windows, where we wait for it."""
    args = _parse(argv)
    try:
        settings = _settings(args)
    except (ValueError, OSError) as error:
        return _complain(str(error), _UNABLE)
    flag = isolating_flag(args.command)
    if flag:
        print(f"wholestream: WARNING: a Python that is started with {flag} is not protected", file=sys.stderr)
    try:
        return _become(args.command, _variables(settings))
    except (OSError, ValueError) as error:
        status = _NOT_FOUND if isinstance(error, FileNotFoundError) else _NOT_EXECUTABLE
        cause = getattr(error, "strerror", error)
        return _complain(f"cannot run {args.command[0]!r}: {cause}", status)


def _parse(argv: list[str]) -> argparse.Namespace:
    parser = argparse.ArgumentParser(
        prog="wholestream run",
        usage="%(prog)s [--preset NAME] [--config FILE] [--observe] [--verbose] -- COMMAND...",
        description="Run a Python program, with its child processes, as if it began with wholestream.wrap_all().",
        formatter_class=lambda prog: argparse.HelpFormatter(prog, width=100),  # asking the terminal takes an import
    )
    parser.add_argument("--preset", choices=("agent", "chat"), help="a set of options; a single one in the file wins")
    parser.add_argument("--config", metavar="FILE", help="a TOML file with the options")
    parser.add_argument("--observe", action="store_true", help="report everything, and change nothing")
    parser.add_argument("--verbose", action="store_true", help="say what is protected; --observe does so too")
    parser.add_argument("command", nargs=argparse.REMAINDER, help="such as: python app.py")
    args = parser.parse_args(argv)
    if args.command[:1] == ["--"]:
        del args.command[0]
    if not args.command:
        parser.error("name the program to run, such as: wholestream run -- python app.py")
    return args


def _settings(args: argparse.Namespace) -> dict[str, object]:
    """What `child.start` needs. `folder` is where it looks for the functions that the options file names."""
    preset: dict[str, object] = {"preset": args.preset} if args.preset else {}
    if args.config is None:
        table = preset
        folder = os.getcwd()
    else:
        table = _checked_table(args.config, preset)
        folder = os.path.dirname(os.path.abspath(args.config))
    return {"table": table, "observe": args.observe, "verbose": args.verbose or args.observe, "folder": folder}


def _variables(settings: dict[str, object]) -> dict[str, str]:
    """The program's environment."""
    path = _STARTUP
    if os.environ.get("PYTHONPATH"):
        path += os.pathsep + os.environ["PYTHONPATH"]
    return os.environ | {VARIABLE: json.dumps(settings), "PYTHONPATH": path}


def _checked_table(path: str, preset: dict[str, object]) -> dict[str, object]:
    """Read and check an options file. The program gets its table, so a later worker does not depend on the file."""
    from wholestream._model.options import check_for_everyone, resolve
    from wholestream._model.options_file import options_in, read_table

    table = read_table(path) | preset
    check_for_everyone(resolve(options_in(table, path)))
    return table


def _become(command: list[str], variables: dict[str, str]) -> int:
    if sys.platform == "win32":  # there, `exec` starts another process and does not wait for it
        import subprocess

        with subprocess.Popen(command, env=variables) as program:
            signal.signal(signal.SIGINT, signal.SIG_IGN)  # the console tells the program too
        return program.returncode
    # A signal that is ignored stays so across `exec`, and the program should start as it would from a shell.
    for ignored_by_python in (signal.SIGPIPE, signal.SIGXFSZ):
        signal.signal(ignored_by_python, signal.SIG_DFL)
    return os.execvpe(command[0], command, variables)


def _complain(message: str, status: int) -> int:
    from wholestream._text.printable import printable

    print(f"wholestream: {printable(message)}", file=sys.stderr)
    return status
