"""What `resume_after` and `fallback` add to a healthy request, in points of the SDK's own CPU time."""

import statistics

import wholestream
from benchmarks import sources
from benchmarks.captures import APIS, FOLDERS, api_of, kind_of, resource, time_request

ROUNDS = 61
WITHOUT = {"preset": "agent", "resume_after": None}
WITH = {"preset": "agent", "fallback": [{"model": "smaller"}, {"base_url": "http://spare.invalid", "api_key": "none"}]}


def is_usable(body):
    reports = []
    list(wholestream.repair([body], reject=["empty_reply", "broken_call", "leaked_call"], on_end=reports.append))
    return kind_of(body) == "healthy" and reports[0].outcome == "whole"


def added(api, bodies, source):
    """The share that the preset adds without the timer and the targets, and with them."""
    clients = [
        resource(api, source, lambda client: client),
        resource(api, source, lambda client: wholestream.wrap(client, **WITHOUT)),
        resource(api, source, lambda client: wholestream.wrap(client, **WITH)),
    ]
    best = []
    for body in bodies:
        source.serve(body)
        rounds = [[time_request(client, APIS[api][1], lambda s: s)[0] for client in clients] for _ in range(ROUNDS)]
        best.append([min(times) for times in zip(*rounds, strict=True)])
    stock, without, with_both = (statistics.mean(times) for times in zip(*best, strict=True))
    return without / stock - 1, with_both / stock - 1


def main(folders=FOLDERS):
    bodies = [path.read_bytes() for folder in folders for path in sorted(folder.rglob("*.sse"))]
    bodies = list(filter(is_usable, bodies))
    with sources.Socket() as socket:
        for source in (socket, sources.Memory()):
            print(f"\nThe agent preset on healthy captures, {source.title}")
            for api in APIS:
                if own := [body for body in bodies if api_of(body) == api]:
                    without, with_both = added(api, own, source)
                    points = (with_both - without) * 100
                    print(f"  {api:10}adds {with_both:.0%}, of which the timer and the targets are {points:.1f} points")


if __name__ == "__main__":
    main()
