"""A frame: one event or heartbeat as it came off the wire, before its data is parsed.

Its fields are those that every wire has. A frame's `raw` bytes, joined with its neighbours', are the body.
"""

import msgspec


class Frame(msgspec.Struct, gc=False):
    """The bytes of one event or heartbeat, and what the wire has found in them."""

    raw: bytes
    name: bytes = b""
    data: bytes | None = None
    is_usual: bool = False  # it has the wire's commonest form, so all but its data is known to be ASCII
    only_data: bool = False  # it has its data, and no name or anything else
    extras: bytes = b""  # the wire's own fields, such as SSE's `id`, which an event keeps if it is written anew
    stray: bytes = b""  # text that the wire ignores, such as a proxy's error page
    is_comment: bool = False  # the wire's own heartbeat
    is_empty_event: bool = False  # it has no data, but by the wire's rules it is an event all the same
    is_tail: bool = False  # the last byte of the frame before it, which was complete without it
    flawed: bool = False  # the SDK would not find this data as it was sent
    bare: bool = False  # the data is JSON that came without the wire's framing
    cut: bool = False  # the body ended inside it
    is_binary: bool = False  # only its data is text
    is_failure: bool = False  # the wire itself says that the stream has failed, whatever API it carries
