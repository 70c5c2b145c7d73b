import argparse
import platform
from importlib.metadata import version
from pathlib import Path

from benchmarks import limits, paced, speed


def chart(times):
    scale = 440 / max(times.values())
    rows = [
        f'<text x="170" y="{y + 16}" text-anchor="end">{name}</text>'
        f'<rect x="180" y="{y}" width="{cost * scale:.0f}" height="22" '
        f'fill="{"#00796b" if "deltas" in name or "wrapped" in name else "#9e9e9e"}"/>'
        f'<text x="{186 + cost * scale:.0f}" y="{y + 16}">{cost:.1f} µs</text>'
        for y, (name, cost) in zip(range(36, 999, 30), times.items(), strict=False)
    ]
    return (
        f'<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 700 {42 + 30 * len(rows)}" '
        'font-family="sans-serif" font-size="14">\n<rect width="100%" height="100%" fill="#fff"/>\n'
        '<text x="180" y="22" font-weight="bold">Time an event, sync (shorter is better)</text>\n'
        + "\n".join(rows)
        + "\n</svg>\n"
    )


if __name__ == "__main__":
    parser = argparse.ArgumentParser(prog="python -m benchmarks")
    parser.add_argument("--chart", type=Path, help="write the sync times to this SVG file")
    args = parser.parse_args()
    packages = ", ".join(f"{name} {version(name)}" for name in ("openai", "httpx2", "httpx", "httpx-sse", "msgspec"))
    print(f"Python {platform.python_version()}, {packages}")
    times = speed.main()
    if args.chart:
        args.chart.write_text(chart(times), encoding="utf-8")
    limits.main()
    paced.main()
