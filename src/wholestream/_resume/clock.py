"""The time, as `resume` sees it. Tests put another clock here."""

from time import monotonic

now = monotonic
