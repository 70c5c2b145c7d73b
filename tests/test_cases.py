"""Replay the bodies in `cases/`; its README explains `expected.json`."""

import json
from functools import partial

import openai
import pytest

import wholestream
from tests.corpus import cases
from tests.support import (
    LIBRARIES,
    SDK_ERRORS,
    bytewise,
    create,
    helper_summary,
    holds,
    read_loop,
    read_once,
    repaired,
    replaying,
    sdk_helper,
    whole_text,
)


def options_of(case):
    options = dict(case.get("options", {}))
    if table := options.get("token_bytes"):
        options["token_bytes"] = lambda token: bytes.fromhex(table[str(token)])
    return options


def request_of(case):
    """It asks for as many choices as the case has texts."""
    return {"n": len(case["text"])} if isinstance(case.get("text"), list) else {}


def send(client, case):
    if "starting_after" in case:
        if openai.__version__.startswith("1."):
            pytest.skip("this SDK cannot join a response")
        return client.responses.retrieve("resp_r7", stream=True, starting_after=case["starting_after"])
    return create(client, case["api"], **request_of(case))


def client_for(case, reads):
    media = case.get("content_type", "text/event-stream" if case["stream"] else "application/json")
    response = {"status": case.get("status", 200), "headers": {"content-type": media}, "drop": case.get("drop")}
    return replaying(reads, case["api"], **response)


def compare(case, error, repairs, **got):
    got |= {"reported": bool(repairs), "kinds": sorted({repair.kind for repair in repairs})}
    assert {key: got[key] for key in got if key in case} == {key: case[key] for key in got if key in case}
    assert (error is not None) == ("raises" in case)
    assert case.get("message", "") in str(error)


@cases(lambda case: case["stream"] and case["api"] != "other" and case.get("route") != "sdk")
@pytest.mark.parametrize("cut", [bytewise, lambda body: [body]], ids=["bytewise", "whole"])
def test_the_iterators_read_the_reply(case, cut):
    seen = read_once(send(client_for(case, cut(case["body"])), case), **options_of(case))
    reply, texts = seen.reply, [reply.text for reply in seen.reader.replies]
    assert "history" not in case or holds(reply.to_history(), case["history"])
    assert type(seen.error).__name__ == case.get("raises", "NoneType")
    compare(
        case,
        seen.error,
        seen.reader.report.repairs,
        text=texts if len(texts) > 1 else reply.text,
        reasoning=reply.reasoning,
        refusal=reply.refusal,
        tools=[[call.name, call.arguments] for call in reply.tool_calls],
        finish=reply.finish_reason,
        usage=reply.usage and [reply.usage.input_tokens, reply.usage.output_tokens],
    )


@cases(lambda case: case["api"] != "other" and case.get("route") != "deltas")
def test_a_wrapped_sdk_reads_the_reply(case):
    repairs, api = [], case["api"]
    reads = case["body"].splitlines(keepends=True)
    client = wholestream.wrap(client_for(case, reads), on_repair=repairs.append, **options_of(case))
    if case["stream"]:  # older SDKs let the HTTP library's error through
        errors = SDK_ERRORS + tuple(library.ReadError for library in LIBRARIES)
        text, error = read_loop(partial(send, client, case), api, errors)
    else:
        text, error = whole_text(create(client, api, stream=False), api), None
    if isinstance(case.get("text"), list):
        case = case | {"text": case["text"][0]}
    compare(case, error, repairs, text=text)


@cases(lambda case: case.get("helper"))
def test_the_sdks_helper_reaches_the_same_text(case):
    client = wholestream.wrap(client_for(case, [case["body"]]), **options_of(case))
    assert whole_text(sdk_helper(client, case["api"], **request_of(case)), case["api"]) == case["text"]


@cases(lambda case: case.get("final") and b'"finish_reason":"length"' not in case["body"])  # the helper raises on that
def test_the_helpers_final_object_has_the_right_text_and_calls(case):
    client = wholestream.wrap(client_for(case, [case["body"]]), **options_of(case))
    text = case.get("text", "")
    calls = [[name, json.loads(arguments)] for name, arguments in case.get("tools", [])]
    assert helper_summary(client, case["api"], **request_of(case)) == (
        text[0] if isinstance(text, list) else text,
        calls,
    )


@cases(lambda case: case.get("untouched") and case["stream"] and "status" not in case)
def test_a_healthy_body_passes_byte_for_byte(case):
    assert repaired(case["body"], api=case["api"], **options_of(case)) == case["body"]


@cases(lambda case: "keeps" in case)
def test_a_repair_keeps_the_rest(case):
    out = repaired(case["body"], api=case["api"]).decode()
    assert [part for part in case["keeps"] if part not in out] == []
