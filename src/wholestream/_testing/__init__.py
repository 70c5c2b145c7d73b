"""The inside of `wholestream.testing`."""
