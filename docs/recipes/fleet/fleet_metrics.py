import sys


def count(report):
    print(f"{report.model}: {report.outcome} after {report.attempts} attempts", file=sys.stderr)
