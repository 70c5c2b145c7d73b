"""Change a body as a server with a bug might: its JSON stays JSON, but of the wrong shape."""

import json

from tests.support import data

VALUES = [
    *(None, True, False, 0, 1, -1, 2**40, 1.5, "", "x", "error", "stop", "ping", "\ud83d", "\udce4\udcbd", "\ufffd"),
    *([], {}, [None], [{}], [[]], ["x"], [228, 189], [160], {"a": 1}, {"message": "x"}, {"text": "\udce4"}),
    *("response.completed", "response.output_item.done", "response.output_text.delta", "message_stop", "tool_use"),
]
KEYS = "type index id error delta message choices content text usage item output_index object tool_calls".split()  # noqa: SIM905
SEPARATORS = [b"", b"\n", b"\r", b"\r\n\r\n", b"\n\n\n", b"\n: c\n", b"\nid: 1\n\n", b"\n\ndata:\n\n", b"\nevent: x\n"]


def mutate(body, random):
    events = body.split(b"\n\n")
    at = random.randrange(len(events))
    move = random.randrange(8)
    if move == 0:
        del events[at]
    elif move == 1:
        events.insert(random.randrange(len(events)), events[at])
    elif move == 2:
        events[at : at + 2] = [random.choice(SEPARATORS).join(events[at : at + 2])]
    else:
        events[at] = _reshape(events[at], random)
    return b"\n\n".join(events)


def _reshape(event, random):
    head, _, text = event.partition(b"data: ")
    try:
        root = [json.loads(text.decode("utf-8", "surrogateescape"))]
        holder, key = random.choice(list(_places(root)))
    except (ValueError, RecursionError):
        return event
    move = random.randrange(4)
    if move == 0 and holder is not root:
        del holder[key]
    else:
        holder[random.choice(KEYS) if move == 1 and isinstance(holder, dict) else key] = random.choice(VALUES)
    return head + data(root[0]).removesuffix(b"\n\n")


def _places(holder):
    for key, value in holder.items() if isinstance(holder, dict) else enumerate(holder):
        yield holder, key
        if isinstance(value, dict | list):
            yield from _places(value)
