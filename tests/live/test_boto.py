"""What is particular to boto3, which has a shell of its own."""

import io
import json
import signal
import socket
import time
from concurrent.futures import ThreadPoolExecutor

import boto3
import pytest
from botocore.awsrequest import AWSResponse
from botocore.exceptions import ClientError, EventStreamError
from urllib3 import HTTPResponse
from urllib3.exceptions import ProtocolError

import wholestream
from tests.live.amazon import bedrock, converse_text
from tests.server import PATIENCE
from wholestream._cli import main
from wholestream.testing import FakeServer, FakeStream

pytestmark = pytest.mark.filterwarnings("ignore")
WHOLE, CUT = FakeStream("a b", api="converse"), FakeStream("a", api="converse", faults=["cut"])


def text_from(client):
    return "".join(map(converse_text, client.converse_stream(modelId="m", messages=[])["stream"]))


def test_a_cut_is_botocores_own_error_and_has_a_report(server):
    server.serve(CUT, headers={"x-amzn-RequestId": "r1"})
    response = wholestream.wrap(bedrock(server.url)).converse_stream(modelId="a:b/c", messages=[])
    with pytest.raises(EventStreamError, match="cut off"):
        list(response["stream"])
    report = wholestream.report_of(response)
    assert type(report.error) is wholestream.TruncatedError
    assert report.model == "a:b/c"
    assert report.request_id == "r1"


def test_a_whole_reply_keeps_its_connection_and_one_that_is_left_does_not(server):
    server.serve(WHOLE, headers={})
    client = wholestream.wrap(bedrock(server.url))
    assert [text_from(client), text_from(client), len(server.connections)] == ["a b", "a b", 1]
    server.serve_and_hang(CUT)
    with wholestream.deltas(client.converse_stream(modelId="m", messages=[])) as reader:
        assert next(reader.text()) == "a"
    assert server.all_closed()


@pytest.mark.parametrize("resume", [0, 1])
def test_a_dropped_connection_is_urllib3s_error_unless_it_is_resumed(server, resume):
    def script(exchange):
        exchange.start(headers={})
        exchange.send(*(CUT if len(server.requests) == 1 else WHOLE))
        exchange.die() if len(server.requests) == 1 else exchange.end()

    server.script, client = script, wholestream.wrap(bedrock(server.url), resume=resume)
    if resume:
        assert text_from(client) == "a b"
        assert all(len(request.headers.get_all("authorization")) == 1 for request in server.requests)
    else:
        with pytest.raises(ProtocolError):
            text_from(client)


def test_observing_changes_nothing_and_captures_what_inspect_reads(server, tmp_path, capsys):
    server.serve(CUT, headers={})
    assert text_from(wholestream.wrap(bedrock(server.url), observe=True, capture=tmp_path)) == "a"
    [capture] = tmp_path.iterdir()
    assert capture.read_bytes() == bytes(CUT)
    assert main(["inspect", str(capture)]) == 1
    assert "truncated" in capsys.readouterr().out


def test_a_handler_that_answers_in_the_networks_place_is_protected_and_asked_again():
    bodies, client = [CUT, WHOLE], wholestream.wrap(bedrock("http://llm.invalid"), resume=1)

    def answer(request, **_):
        return AWSResponse(request.url, 200, {}, HTTPResponse(io.BytesIO(bytes(bodies.pop(0))), preload_content=False))

    client.meta.events.register("before-send", answer)
    assert text_from(client) == "a b"
    assert bodies == []


def test_an_unstreamed_reply_is_mended(server):
    reply = {"output": {"message": {"role": "assistant", "content": [{"text": "a\ud83d"}]}}, "stopReason": "end_turn"}
    server.serve([json.dumps(reply).encode()], headers={"content-type": "application/json"})
    mended = wholestream.wrap(bedrock(server.url)).converse(modelId="m", messages=[])
    assert mended["output"]["message"]["content"] == [{"text": "a\ufffd"}]


def test_wrap_all_ends_with_undo_and_yields_to_a_clients_own_options(server):
    server.serve(CUT, headers={})
    plain, own = bedrock(server.url), wholestream.wrap(bedrock(server.url), require_end=False)
    with wholestream.wrap_all():
        assert text_from(own) == "a"
        with pytest.raises(EventStreamError):
            text_from(plain)
    assert text_from(plain) == "a"


def test_an_iterators_options_replace_those_of_wrap_all(server):
    server.serve(CUT, headers={})
    with wholestream.wrap_all(resume=1):
        response = bedrock(server.url).converse_stream(modelId="m", messages=[])
        assert list(wholestream.deltas(response, require_end=False).text()) == ["a"]
    assert wholestream.report_of(response).outcome == "whole"
    assert len(server.requests) == 1


def test_no_other_service_is_touched(server):
    server.serve([b"{}"], headers={"content-type": "application/json"})
    client = boto3.client("bedrock", endpoint_url=server.url)
    with pytest.raises(TypeError, match="only boto3's bedrock-runtime"):
        wholestream.wrap(client)
    with wholestream.wrap_all():
        client.list_foundation_models()
    assert "_wholestream" not in vars(client)


@pytest.mark.parametrize("resume", [0, 3])
def test_a_read_can_be_cancelled_as_pydantic_ai_does_it(server, resume):
    server.serve_and_hang(CUT)
    stream = wholestream.wrap(bedrock(server.url), resume=resume).converse_stream(modelId="m", messages=[])["stream"]
    with ThreadPoolExecutor(1) as pool:
        events = iter(stream)
        next(events)
        reading = pool.submit(list, events)
        vars(stream)["_raw_stream"].connection.sock.shutdown(socket.SHUT_RDWR)
        stream.close()
        assert reading.exception(timeout=PATIENCE)
    assert len(server.requests) == 1


def test_an_iterators_options_leave_wrap_alls_resume_on(server):
    server.script = lambda exchange: exchange.reply(CUT if len(server.requests) == 1 else WHOLE, headers={})
    ends = []
    with wholestream.wrap_all(resume=1, hold="reply"):
        response = bedrock(server.url).converse_stream(modelId="m", messages=[])
        assert "".join(wholestream.deltas(response, on_end=ends.append).text()) == "a b"
    assert [report.attempts for report in ends] == [2]


def test_a_later_request_is_signed_again(server):
    def script(exchange):
        time.sleep(1.1 if len(server.requests) == 1 else 0)  # a signature's time is in seconds
        exchange.reply(CUT if len(server.requests) == 1 else WHOLE, headers={})

    server.script = script
    assert text_from(wholestream.wrap(bedrock(server.url), resume=1)) == "a b"
    first, second = server.requests
    assert first.headers["x-amz-date"] < second.headers["x-amz-date"]
    assert first.headers["authorization"] != second.headers["authorization"]


def test_a_closed_client_sends_nothing_more(server):
    server.serve(CUT, headers={})
    client = wholestream.wrap(bedrock(server.url), resume=3)
    stream = client.converse_stream(modelId="m", messages=[])["stream"]
    client.close()
    with pytest.raises(EventStreamError):
        list(stream)
    assert len(server.requests) == 1


@pytest.mark.parametrize("faults", [["refused"], ["no_response"], ["silent"], ["cut"]], ids=str)
def test_a_fallback_is_another_model_with_a_signature_of_its_own(faults):
    tries = 1 if faults in (["no_response"], ["silent"]) else 2
    fake = FakeServer(*[FakeStream("x y", api="converse", faults=faults)] * tries, WHOLE)
    with fake.listen() as url:
        client = wholestream.wrap(bedrock(url), preset="agent", resume_after=0.5, fallback=[{"model": "a:b/c"}])
        assert text_from(client) == "a b"
    assert fake.requests[tries].url.path == "/model/a%3Ab%2Fc/converse-stream"
    assert fake.requests[tries].headers["authorization"] != fake.requests[0].headers["authorization"]


def test_an_unstreamed_request_falls_back_too():
    fake = FakeServer(*[FakeStream("", api="converse", faults=["refused"])] * 2, WHOLE)
    with fake.listen() as url:
        client = wholestream.wrap(bedrock(url), resume=1, fallback=[{"model": "small"}])
        assert client.converse(modelId="m", messages=[])["output"]["message"]["content"] == [{"text": "a b"}]


def test_botocores_retries_do_not_multiply_ours():
    fake = FakeServer(FakeStream("", api="converse", faults=["refused"]))
    with fake.listen() as url, pytest.raises(ClientError, match="out of memory"):
        text_from(wholestream.wrap(bedrock(url), resume=1, fallback=[{"model": "small"}]))
    assert len(fake.requests) == 4


def test_another_host_is_refused_at_the_start():
    with pytest.raises(ValueError, match="only be another model"):
        wholestream.wrap(bedrock("http://127.0.0.1:9"), resume=1, fallback=[{"base_url": "http://spare.invalid"}])


@pytest.mark.parametrize("earlier", [[], [CUT]], ids=["first", "later"])
def test_the_apps_deadline_reaches_it_while_an_attempt_waits_for_its_head(earlier):
    class Deadline(Exception):
        pass

    def ring(*_):
        if len(fake.requests) > len(earlier):
            signal.setitimer(signal.ITIMER_REAL, 0)
            raise Deadline

    fake = FakeServer(*earlier, FakeStream("", api="converse", faults=["no_response"]), WHOLE)
    before = signal.signal(signal.SIGALRM, ring)
    try:
        with fake.listen() as url:
            client = wholestream.wrap(bedrock(url), preset="agent", fallback=[{"model": "small"}])
            signal.setitimer(signal.ITIMER_REAL, 0.2, 0.2)
            with pytest.raises(Deadline):
                text_from(client)
    finally:
        signal.setitimer(signal.ITIMER_REAL, 0)
        signal.signal(signal.SIGALRM, before)
    assert len(fake.requests) == len(earlier) + 1


def invoke(server, request):
    client = wholestream.wrap(bedrock(server.url), preset="agent", fallback=[{"model": "small"}])
    return json.load(client.invoke_model(modelId="m", body=json.dumps(request))["body"])


@pytest.mark.parametrize("is_cut", [False, True])
def test_invoke_model_falls_back_with_a_conversation(server, is_cut):
    def script(exchange):
        if len(server.requests) > 2:
            exchange.reply_json({"content": [{"type": "text", "text": "a"}]})
        elif is_cut:
            exchange.start(headers={"content-type": "application/json"})
            exchange.send(b'{"content": [')
            exchange.die()
        else:
            exchange.reply_json({}, 503)

    server.script = script
    assert invoke(server, {"anthropic_version": "v", "messages": []}) == {"content": [{"type": "text", "text": "a"}]}
    assert [request.path for request in server.requests] == ["/model/m/invoke"] * 2 + ["/model/small/invoke"]


def test_an_embedding_keeps_its_model(server):
    server.script = lambda exchange: exchange.reply_json({}, 404)
    with pytest.raises(ClientError):
        invoke(server, {"inputText": "a"})
    assert [request.path for request in server.requests] == ["/model/m/invoke"]
