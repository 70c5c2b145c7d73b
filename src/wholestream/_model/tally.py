"""Say what this process has protected, under `wholestream run --verbose`. Without that, a quiet log proves nothing."""

import atexit
import logging
import os
import sys
from collections import Counter
from urllib.parse import urlsplit

from wholestream._model.log import log
from wholestream._model.report import Report
from wholestream._text.printable import quote

_FIRST_INTERIM = 100  # responses
_MOST_HOSTS = 1000


class Tally:
    """The hosts and the outcomes of one process. It needs no lock, which the garbage collector could not take."""

    def __init__(self) -> None:
        self._hosts: dict[str, object] = {}
        self._outcomes: Counter[str] = Counter()
        self._next_interim = _FIRST_INTERIM
        self._has_summed_up = False

    def note_protected(self, report: Report) -> None:
        host = quote(urlsplit(report.url or "").netloc)
        if not host or host in self._hosts or len(self._hosts) >= _MOST_HOSTS:
            return
        claim = object()  # of two threads, only one gets its own back
        if self._hosts.setdefault(host, claim) is claim:
            _say(f"{'observes' if report.observed else 'protects'} {host}")
            self._sum_up_when_a_worker_ends()

    def note_end(self, report: Report) -> None:
        self.note_protected(report)
        self._outcomes[report.outcome or ""] += 1
        # A process that a signal kills says nothing at its exit. uvicorn ends its workers so.
        if self._outcomes.total() >= self._next_interim:
            self._next_interim *= 10
            _say(f"has seen so far: {self._summary()}")

    def sum_up(self) -> None:
        if not self._has_summed_up:
            self._has_summed_up = True
            _say(f"has seen: {self._summary()}")

    def _summary(self) -> str:
        counts = [f"{count} {outcome}" for outcome, count in self._outcomes.most_common()]
        return ", ".join(counts) or "no response of a model"

    def _sum_up_when_a_worker_ends(self) -> None:
        """A process that multiprocessing has forked does not run `atexit`."""
        if util := sys.modules.get("multiprocessing.util"):
            util.Finalize(None, self.sum_up, exitpriority=-1000)


current: Tally | None = None


def start() -> None:
    _start_afresh()
    atexit.register(_sum_up)
    if hasattr(os, "register_at_fork"):
        os.register_at_fork(after_in_child=_start_afresh)


def _start_afresh() -> None:
    global current
    current = Tally()


def _sum_up() -> None:
    if current:
        current.sum_up()


def _say(what: str) -> None:
    log(logging.INFO, f"process {os.getpid()} {what}", must_show=True)
