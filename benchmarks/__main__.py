import argparse
import platform
from importlib.metadata import version
from pathlib import Path

from benchmarks import captures, held, limits, paced, speed, starting, timer, wires


def chart(times):
    scale = 410 / max(times.values())
    rows = [
        f'<text x="200" y="{y + 16}" text-anchor="end">{name}</text>'
        f'<rect x="210" y="{y}" width="{cost * scale:.0f}" height="22" '
        f'fill="{"#00796b" if "deltas" in name or "wrapped" in name else "#9e9e9e"}"/>'
        f'<text x="{216 + cost * scale:.0f}" y="{y + 16}">{cost:.2f} ms</text>'
        for y, (name, cost) in zip(range(36, 999, 30), times.items(), strict=False)
    ]
    return (
        f'<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 700 {42 + 30 * len(rows)}" '
        'font-family="sans-serif" font-size="14">\n<rect width="100%" height="100%" fill="#fff"/>\n'
        '<text x="210" y="22" font-weight="bold">CPU time of a whole request (shorter is better)</text>\n'
        + "\n".join(rows)
        + "\n</svg>\n"
    )


if __name__ == "__main__":
    parser = argparse.ArgumentParser(prog="python -m benchmarks")
    parser.add_argument("--chart", type=Path, help="write the times of whole requests to this SVG file")
    parser.add_argument("--captures", type=Path, metavar="DIR", help="measure only whole requests, on its .sse files")
    parser.add_argument("--wires", type=Path, metavar="DIR", help="measure only the other wires, on its recordings")
    args = parser.parse_args()
    packages = ", ".join(
        f"{name} {version(name)}" for name in ("openai", "anthropic", "httpx2", "httpx", "httpx-sse", "msgspec")
    )
    print(f"Python {platform.python_version()}, {packages}")
    if args.wires:
        wires.main(args.wires)
        raise SystemExit
    times = captures.main([args.captures] if args.captures else captures.FOLDERS)
    timer.main([args.captures] if args.captures else captures.FOLDERS)
    if args.chart:
        args.chart.write_text(chart(times), encoding="utf-8")
    if not args.captures:
        wires.main()
        speed.main()
        held.main()
        limits.main()
        starting.main()
        paced.main()
