"""The commands that examine streams. They exit 0 when healthy, 1 on faults, and 2 when they could not do the job."""

import argparse
import io
import sys
from collections.abc import Sequence
from importlib.metadata import PackageNotFoundError, version
from pathlib import Path

from wholestream._apis import APIS
from wholestream._cli import check, demo, inspect
from wholestream._cli.output import CommandError, print_json
from wholestream._model.options import FIXES
from wholestream._text.printable import printable

_UNABLE = 2
_INTERRUPTED = 130  # as a shell reports Ctrl-C


def main(argv: Sequence[str]) -> int:
    args = _parser().parse_args(argv)
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")  # not every terminal has every character
    try:
        return int(args.run(args))
    except (CommandError, OSError) as error:
        print(f"wholestream: {printable(str(error))}", file=sys.stderr)
        if getattr(args, "json", False) and not isinstance(error, BrokenPipeError):
            print_json({"verdict": "unable", "error": str(error)})
        return _UNABLE
    except KeyboardInterrupt:
        return _INTERRUPTED


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(prog="wholestream", description="Find out what an LLM server does to its streams.")
    parser.add_argument("--version", action="version", version=_version())
    commands = parser.add_subparsers(required=True, metavar="COMMAND")

    command = commands.add_parser("demo", help="read a faulty local server with and without wholestream")
    command.set_defaults(run=demo.run)

    command = commands.add_parser("inspect", help="show the reply and the faults in a captured body")
    command.set_defaults(run=inspect.run)
    command.add_argument("file", metavar="FILE", help="the capture, or - for standard input")
    command.add_argument("--output", metavar="FILE", type=Path, help="write the repaired body here")
    command.add_argument("--api", choices=[*APIS, "other"], help="default: from the events")
    command.add_argument("--fix", action="append", default=[], choices=FIXES, help="an opt-in fix; may be repeated")
    command.add_argument("--json", action="store_true", help="print the verdict as JSON")

    command = commands.add_parser("check", help="compare your server's streamed and unstreamed replies")
    command.set_defaults(run=check.run)
    command.add_argument("--base-url", required=True, metavar="URL", help="such as http://localhost:8080/v1")
    command.add_argument("--model", required=True, metavar="NAME")
    command.add_argument("--header", "-H", action="append", default=[], metavar="NAME:VALUE", help="may be repeated")
    command.add_argument("--prompt", action="append", metavar="TEXT", help="in place of the usual; may be repeated")
    command.add_argument("--timeout", type=_seconds, default=120, metavar="SECONDS", help="for each request (120)")
    command.add_argument("--save", metavar="DIR", type=Path, help="keep the captures here")
    command.add_argument("--json", action="store_true", help="print the verdict as JSON")

    commands.add_parser("run", help="run a Python program with all of its clients protected")  # only for the help
    return parser


def _version() -> str:
    try:
        return version("wholestream")
    except PackageNotFoundError:
        return "unknown, since this source tree is not installed"


def _seconds(text: str) -> float:
    seconds = float(text)
    if not 0 < seconds < 1e6:
        raise argparse.ArgumentTypeError("must be a number of seconds above 0")
    return seconds
