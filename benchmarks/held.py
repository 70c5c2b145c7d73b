"""The CPU time of a held reply, whose runs are joined, beside that of the SDK alone."""

import statistics

import wholestream
from benchmarks import sources
from benchmarks.captures import APIS, resource, time_request
from wholestream.testing import FakeStream

EVENTS = 500
ROUNDS = 31
TOOLS = {
    "chat": {"type": "function", "function": {"name": "pay", "parameters": {"type": "object"}}},
    "Responses": {"type": "function", "name": "pay", "parameters": {"type": "object"}},
    "Messages": {"name": "pay", "input_schema": {"type": "object"}},
}


def ratio(api, source):
    source.serve(bytes(FakeStream(" ".join(f"word{n}" for n in range(EVENTS)), api=api.lower())))
    request = APIS[api][1] | {"tools": [TOOLS[api]]}
    stock = resource(api, source, lambda client: client)
    held = resource(api, source, lambda client: wholestream.wrap(client, preset="agent"))

    def cost(client):
        return time_request(client, request, lambda stream: stream)[0]

    return statistics.median(cost(held) / cost(stock) for _ in range(ROUNDS))


def main():
    with sources.Socket() as socket:
        for source in (socket, sources.Memory()):
            print(f"\nA held reply of {EVENTS} events, {source.title}: CPU time beside the SDK alone")
            for api in APIS:
                print(f"  {api:10}{ratio(api, source):.2f}")


if __name__ == "__main__":
    main()
