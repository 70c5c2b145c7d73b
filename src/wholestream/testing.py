"""Build broken streams from a text, so that an app can test itself against a bad server."""

from wholestream._testing.fake import FakeStream
from wholestream._testing.server import FakeServer

__all__ = ["FakeServer", "FakeStream"]
