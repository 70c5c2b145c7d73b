"""Finish a reply that has failed, by asking again. Nothing here does I/O. Start at `resumer.py`."""
