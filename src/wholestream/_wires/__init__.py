"""The wires: how a body is cut into frames, and how an event is written. `wire.py` has the interface."""
