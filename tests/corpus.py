"""The bodies in `cases/`, each with what its `expected.json` says of it."""

import json
from pathlib import Path

import pytest

CASES = {
    f"{index.parent.name}/{name}": {
        "name": name,
        "api": "chat",
        "stream": True,
        "body": (index.parent / name).read_bytes(),
    }
    | case
    for index in sorted(Path(__file__).parent.glob("cases/*/expected.json"))
    for name, case in json.loads(index.read_text(encoding="utf-8")).items()
}


def cases(wanted):
    chosen = {name: case for name, case in CASES.items() if wanted(case)}
    assert chosen
    return pytest.mark.parametrize("case", chosen.values(), ids=list(chosen))
