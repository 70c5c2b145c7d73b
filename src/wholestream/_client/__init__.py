"""The shells that put the engine under a client or over an iterable."""
