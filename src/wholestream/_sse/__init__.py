"""Framing: bytes to events, and back."""
