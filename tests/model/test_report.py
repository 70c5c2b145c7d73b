import logging
import pickle

from tests.support import STOP, chunk, data, read_once
from wholestream import Repair, TruncatedError


def test_a_repair_says_what_where_and_whether_text_was_lost():
    calls = []
    report = read_once(
        [chunk(b"\xc3"), b": ping\n\n", chunk(b"\xa9"), chunk(b"\xff"), STOP], on_repair=calls.append
    ).reader.report
    assert calls == report.repairs
    assert calls == [
        Repair("split_character", 2, "choices[0].content", lost=False),
        Repair("invalid_bytes", 3, "choices[0].content", lost=True),
    ]


def test_thousands_of_faults_are_counted_but_logged_once(caplog):
    calls = []
    with caplog.at_level(logging.DEBUG, "wholestream"):
        report = read_once([chunk(b"secret\xff")] * 2000 + [STOP], on_repair=calls.append).reader.report
    assert len(report.repairs) == 100
    assert len(calls) == 2000
    assert report.counts == {"invalid_bytes": 2000}
    assert len(caplog.records) == 1
    assert "secret" not in caplog.text


def test_a_failure_is_logged_without_the_servers_text(caplog):
    read_once([chunk("a"), data({"error": {"message": "secret"}})])
    assert "ServerError" in caplog.text
    assert "secret" not in caplog.text


def test_an_error_can_cross_a_process_boundary():
    error = pickle.loads(pickle.dumps(read_once([chunk("a")]).error))
    assert type(error) is TruncatedError
    assert error.reply.text == "a"
