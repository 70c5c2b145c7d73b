"""The engine: bytes in, repaired events out, and no I/O. Start at `engine.py`."""
