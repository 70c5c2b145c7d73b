"""How much later a program that calls no model starts under `wholestream run`."""

import os
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

ROUNDS = 31
COMMAND = str(Path(sys.executable).with_name("wholestream"))


def milliseconds(command, variables):
    start = time.perf_counter()
    subprocess.run(command, env=variables, check=True)
    return (time.perf_counter() - start) * 1e3


def main():
    print("\nStarting a program that calls no model: median ms")
    with tempfile.TemporaryDirectory() as folder:
        (config := Path(folder, "wholestream.toml")).write_text('resume = 3\n[[rules]]\nmodel = "a*"\nstrict = true\n')
        # An installed package has its bytecode, which a checkout may not.
        variables = os.environ | {"PYTHONDONTWRITEBYTECODE": "", "PYTHONPYCACHEPREFIX": folder}
        launchers = {
            "alone": [],
            "run": [COMMAND, "run", "--"],
            "run --config": [COMMAND, "run", "--config", config, "--"],
        }
        for program in ("pass", "import httpx2"):
            commands = [[*launcher, sys.executable, "-c", program] for launcher in launchers.values()]
            rounds = [[milliseconds(command, variables) for command in commands] for _ in range(ROUNDS)]
            print(f"  {program}: {statistics.median(times[0] for times in rounds):.0f}")
            for position, name in list(enumerate(launchers))[1:]:
                print(f"    {name} adds {statistics.median(times[position] - times[0] for times in rounds):.0f}")
