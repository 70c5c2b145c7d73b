"""Build broken streams from a text, so that an app can test itself against a bad server."""

from wholestream._testing.fake import FakeServer, FakeStream

__all__ = ["FakeServer", "FakeStream"]
