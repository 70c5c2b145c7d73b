"""`on_end`, `observe`, `capture`, `options` and the log: what a team needs to roll it out."""

import gzip
import logging
import re
import stat
import threading
from contextlib import suppress

import anyio
import pytest

import wholestream
from tests.corpus import CASES
from tests.support import SSE, STOP, URL, chunk, create, read_once, replaying, responder, sdk, sdk_loop
from wholestream._cli import main
from wholestream._model import capture
from wholestream.testing import FakeStream

CUT = [chunk("secret "), chunk(b"\xff")]


def client_for(library, reads, response=(), **options):
    transport = library.MockTransport(responder(library, reads, **dict(response)))
    return wholestream.wrap(library.Client(transport=transport), **options)


def test_every_log_line_names_its_request_and_nothing_else(library, caplog):
    headers = SSE | {"x-request-id": "req\x1b[2J%s\x85x".encode("latin-1")}
    client = client_for(library, CUT, {"headers": headers})
    with caplog.at_level(logging.INFO, "wholestream"):
        url = "http://me:password@llm.invalid:81/v1/chat/completions?key=secret"
        report = wholestream.report_of(client.post(url, json={"model": "m\n", "stream": True}))
    assert report.url == "http://llm.invalid:81/v1/chat/completions"
    assert report.model == "m\n"
    assert report.request_id[:3] == "req"
    records = [record for record in caplog.records if record.name == "wholestream"]
    assert [(record.url, record.model) for record in records] == [(report.url, r"m\n")] * 2
    for line in (record.getMessage() for record in records):
        assert line.endswith(rf"url={report.url} model=m\n request_id=req\x1b[2J%s\x85x]")
        assert not re.search("secret|password", line)


def test_an_iterator_over_an_unwrapped_client_knows_its_request():
    report = read_once(create(replaying(CUT, headers=SSE | {"request-id": "7"}))).reader.report
    assert report.url == URL
    assert report.model == "m"
    assert report.request_id == "7"


@pytest.mark.parametrize("resume", [0, 1])
@pytest.mark.parametrize("reader", [lambda stream: stream, wholestream.deltas], ids=["loop", "deltas"])
@pytest.mark.parametrize(
    ("reads", "use"),
    [([chunk("a"), STOP], list), (CUT, list), (CUT, next), (CUT, id)],
    ids=["whole", "cut", "left", "unread"],
)
def test_on_end_is_called_once_however_the_response_ends(reads, use, reader, resume):
    reports = []
    stream = create(wholestream.wrap(replaying(reads), on_end=reports.append, resume=resume))
    with suppress(Exception), reader(stream) as items:
        use(items)
    stream.close()
    assert [report is wholestream.report_of(stream) for report in reports] == [True]
    assert (reports[0].error is not None) == (reads is CUT and use is list)


@pytest.mark.anyio
async def test_on_end_serves_a_relay_an_iterator_and_an_unstreamed_reply():
    errors = []
    options = {"on_end": lambda report: errors.append(type(report.error).__name__)}
    cut = FakeStream("a", faults=["cut"])
    list(wholestream.repair(cut, **options))
    [piece async for piece in wholestream.arepair(cut, **options)]
    await wholestream.adeltas(cut, **options).aclose()
    client = replaying([b'{"choices":[]}'], headers={"content-type": "application/json"}, is_async=True)
    await create(wholestream.wrap(client, **options), stream=False)
    assert errors == ["TruncatedError", "TruncatedError", "NoneType", "NoneType"]


def test_an_exception_in_on_end_is_logged(caplog):
    assert sdk_loop(wholestream.wrap(replaying([chunk("a"), STOP]), on_end=lambda report: 1 / 0)) == ("a", None)
    assert "ZeroDivisionError" in caplog.text


@pytest.mark.parametrize(
    "name", [name for name, case in CASES.items() if not case.keys() & {"options", "status", "drop"}]
)
def test_observing_changes_no_read_and_reports_the_same(name, library):
    case, results = CASES[name], []
    reads = case["body"].splitlines(keepends=True)
    headers = {"content-type": case.get("content_type", "text/event-stream"), "content-length": str(len(case["body"]))}
    for observe in (False, True):
        client = client_for(library, reads, {"headers": headers}, observe=observe, api=case["api"])
        with client.stream("POST", URL, json={"stream": case["stream"]}) as response:
            got = list(response.iter_raw())
        report = wholestream.report_of(response)
        results.append((report.repairs, repr(report.error)))
    assert got == reads
    assert dict(response.headers) == headers
    assert results[0] == results[1]


def test_a_compressed_body_is_observed_and_stays_compressed(library, tmp_path):
    body = gzip.compress(b"".join(CUT))
    response = {"headers": SSE | {"content-encoding": "gzip"}}
    client = client_for(
        library, [body[:20], body[20:]], response, observe=True, capture=tmp_path, on_repair=lambda _: 1 / 0
    )
    with client.stream("POST", URL, json={"stream": True}) as response:
        assert list(response.iter_raw()) == [body[:20], body[20:]]
    assert wholestream.report_of(response).counts == {"invalid_bytes": 1}
    assert [path.read_bytes() for path in tmp_path.iterdir()] == [b"".join(CUT)]
    with client.stream("POST", URL, json={"stream": True}) as response:
        assert read_once(response).text == "secret \ufffd"


@pytest.mark.parametrize(
    ("reads", "headers", "options"),
    [
        ([b"this is", b" not gzip"], SSE | {"content-encoding": "gzip"}, {}),
        ([chunk("a", extra={"token_ids": [1]}), STOP], SSE, {"token_bytes": lambda token: 1 / 0}),
        ([chunk("a", extra={"token_ids": [1]}).strip()], SSE, {"token_bytes": lambda token: 1 / 0}),
    ],
    ids=["while decoding", "while reading", "at the end"],
)
def test_an_exception_while_observing_never_reaches_the_app(library, reads, headers, options, caplog):
    client = client_for(library, reads, {"headers": headers}, observe=True, **options)
    with client.stream("POST", URL, json={"stream": True}) as response:
        assert list(response.iter_raw()) == reads
    assert caplog.text.count("cannot be observed") == 1


def test_an_observing_client_sends_nothing_again_and_its_iterators_repair(server):
    server.serve(FakeStream("é", faults=["split_bytes", "cut"]))
    with wholestream.wrap(sdk(url=server.url), observe=True, resume=3) as client:
        seen = read_once(create(client))
    assert seen.text == "é"
    assert type(seen.error) is wholestream.TruncatedError
    assert len(server.requests) == 1
    with pytest.raises(TypeError, match="observe"):
        wholestream.deltas([], observe=True)


@pytest.mark.parametrize("resume", [0, 1])
def test_a_fault_is_traced_from_its_log_line_to_inspect(resume, tmp_path, caplog, capsys):
    folder = tmp_path / "new"
    sdk_loop(wholestream.wrap(replaying([chunk("a"), STOP]), capture=folder))
    assert not folder.exists()
    sdk_loop(wholestream.wrap(replaying(CUT, headers=SSE | {"x-request-id": "../x"}), capture=folder, resume=resume))
    [path] = folder.iterdir()
    assert path.read_bytes() == b"".join(CUT)
    assert stat.S_IMODE(path.stat().st_mode) == 0o600
    assert main(["inspect", re.search(r"saved as (\S+)", caplog.text)[1]]) == 1
    assert "truncated" in capsys.readouterr().out


def test_captures_are_bounded_in_size_and_number(tmp_path, monkeypatch):
    monkeypatch.setattr(capture, "LARGEST_FILE", 100)
    monkeypatch.setattr(capture, "MOST_FILES", 3)
    (tmp_path / "mine.sse").touch()
    for _ in range(5):
        list(wholestream.repair(CUT, capture=tmp_path))
    assert sorted(path.stat().st_size for path in tmp_path.iterdir()) == [0, 100, 100, 100]
    assert len(list(tmp_path.glob("*-start.sse"))) == 3


def test_a_capture_that_cannot_be_written_fails_no_request(tmp_path, caplog):
    (tmp_path / "file").touch()
    assert sdk_loop(wholestream.wrap(replaying([*CUT, STOP]), capture=tmp_path / "file")) == ("secret \ufffd", None)
    assert "could not be saved" in caplog.text


def test_options_apply_to_the_requests_that_start_inside_the_block_in_this_thread():
    client, others = wholestream.wrap(replaying([chunk("a</s>")]), fix=["special_tokens"]), []
    with wholestream.options(require_end=False), wholestream.options(strict=True):
        inside = create(client)
        thread = threading.Thread(target=lambda: others.append(sdk_loop(client)[1]))
        thread.start()
        thread.join()
    assert read_once(inside).text == "a"
    assert wholestream.report_of(inside).error is None
    assert None not in (*others, sdk_loop(client)[1])
    with pytest.raises(TypeError, match="strcit"), wholestream.options(strcit=True):
        pass


@pytest.mark.anyio
async def test_each_task_has_its_own_options():
    client, errors = wholestream.wrap(replaying([chunk("a")], is_async=True)), {}

    async def ask(required):
        with wholestream.options(require_end=required, on_end=lambda report: errors.update({required: report.error})):
            await anyio.lowlevel.checkpoint()
            with suppress(wholestream.TruncatedError):
                [delta async for delta in wholestream.adeltas(await create(client))]

    async with anyio.create_task_group() as group:
        group.start_soon(ask, True)
        group.start_soon(ask, False)
    assert type(errors[True]) is wholestream.TruncatedError
    assert errors[False] is None
