"""The engine: bytes in, repaired bytes out, and no I/O. Start at `engine.py`."""
