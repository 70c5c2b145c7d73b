"""The events of a healthy stream, in each API."""

import json
from collections.abc import Callable, Iterator, Sequence
from typing import NamedTuple

from wholestream._apis import cohere, converse, interactions
from wholestream._apis.api import Cut
from wholestream._apis.messages import events as messages
from wholestream._apis.responses import events as responses
from wholestream._model.json import Json


class ReplyScript(NamedTuple):
    """What a reply says."""

    text: str
    reasoning: str
    tool_calls: Sequence[tuple[str, str]]
    is_at_limit: bool = False  # the reply ends at the token limit
    turn: int = 0  # how many requests came before this one; each turn's calls get ids of their own

    def call_id(self, index: int) -> str:
        return f"call_{self.turn}_{index}" if self.turn else f"call_{index}"

    def reason(self, stop: str, calls: str, length: str) -> str:
        """Of an API's words for why a reply has ended, the one that fits."""
        if self.is_at_limit:
            return length
        return calls if self.tool_calls else stop


def _chunk(kind: str, choice: Json, finish_reason: str | None = None) -> Json:
    choices = [{"index": 0, **choice, "logprobs": None, "finish_reason": finish_reason}]
    return {"id": "fake-1", "object": kind, "created": 1, "model": "fake", "choices": choices}


def _chat(script: ReplyScript, cut: Cut) -> Iterator[Json]:
    for delta in _chat_deltas(script, cut):
        yield _chunk("chat.completion.chunk", {"delta": delta})
    yield _chunk("chat.completion.chunk", {"delta": {}}, script.reason("stop", "tool_calls", "length"))


def _chat_deltas(script: ReplyScript, cut: Cut) -> Iterator[Json]:
    yield {"role": "assistant", "content": ""}
    for piece in cut(script.reasoning):
        yield {"reasoning_content": piece}
    for piece in cut(script.text):
        yield {"content": piece}
    for index, (name, arguments) in enumerate(script.tool_calls):
        function = {"name": name, "arguments": ""}
        yield {"tool_calls": [{"index": index, "id": script.call_id(index), "type": "function", "function": function}]}
        for piece in cut(arguments):
            yield {"tool_calls": [{"index": index, "function": {"arguments": piece}}]}


def _completions(script: ReplyScript, cut: Cut) -> Iterator[Json]:
    if script.reasoning or script.tool_calls:
        raise ValueError("the completions API has no reasoning and no tool calls")
    for piece in cut(script.text):
        yield _chunk("text_completion", {"text": piece})
    yield _chunk("text_completion", {"text": ""}, script.reason("stop", "stop", "length"))


def _responses(script: ReplyScript, cut: Cut) -> Iterator[Json]:
    output: list[Json] = []
    if script.reasoning:
        summary = [{"type": "summary_text", "text": script.reasoning}]
        output.append({"id": "rs_0", "type": "reasoning", "summary": summary})
    if script.text:
        content = [{"type": "output_text", "text": script.text, "annotations": []}]
        output.append(
            {"id": "msg_0", "type": "message", "role": "assistant", "status": "completed", "content": content}
        )
    for index, (name, arguments) in enumerate(script.tool_calls):
        call = {
            "id": script.call_id(index).replace("call", "fc"),
            "type": "function_call",
            "call_id": script.call_id(index),
        }
        output.append(call | {"name": name, "arguments": arguments})
    reply = {"id": "fake-1", "object": "response", "created_at": 1, "model": "fake", "status": "completed"}
    if script.is_at_limit:
        reply |= {"status": "incomplete", "incomplete_details": {"reason": "max_output_tokens"}}
    reply |= {"output": output, "tools": [], "tool_choice": "auto", "parallel_tool_calls": True}
    return responses.reply_to_events(reply, cut)


def _messages(script: ReplyScript, cut: Cut) -> Iterator[Json]:
    content: list[Json] = []
    if script.reasoning:
        content.append({"type": "thinking", "thinking": script.reasoning, "signature": ""})
    if script.text:
        content.append({"type": "text", "text": script.text})
    for index, (name, arguments) in enumerate(script.tool_calls):
        content.append({"type": "tool_use", "id": script.call_id(index), "name": name, "input": arguments})
    reply = {"id": "fake-1", "type": "message", "role": "assistant", "model": "fake", "content": content}
    usage = {"input_tokens": 0, "output_tokens": 0}
    reason = script.reason("end_turn", "tool_use", "max_tokens")
    return messages.reply_to_events(reply | {"stop_reason": reason, "usage": usage}, cut)


def _gemini(script: ReplyScript, cut: Cut) -> Iterator[Json]:
    def event(part: Json, **fields: str) -> Json:
        candidate = {"content": {"role": "model", "parts": [part]}, **fields, "index": 0}
        return {"candidates": [candidate], "modelVersion": "fake", "responseId": "fake-1"}

    for piece in cut(script.reasoning):
        yield event({"text": piece, "thought": True})
    for piece in cut(script.text):
        yield event({"text": piece})
    for index, (name, arguments) in enumerate(script.tool_calls):
        call = {"id": script.call_id(index), "name": name, "args": json.loads(arguments or "{}")}
        yield event({"functionCall": call})
    yield event({"text": ""}, finishReason=script.reason("STOP", "STOP", "MAX_TOKENS"))


def _ollama(script: ReplyScript, cut: Cut) -> Iterator[Json]:
    def line(**fields: object) -> Json:
        message = {"role": "assistant", "content": "", **fields}
        return {"model": "fake", "created_at": "2026-01-01T00:00:00Z", "message": message, "done": False}

    for piece in cut(script.reasoning):
        yield line(thinking=piece)
    for piece in cut(script.text):
        yield line(content=piece)
    for index, (name, arguments) in enumerate(script.tool_calls):
        function = {"index": index, "name": name, "arguments": json.loads(arguments or "{}")}
        yield line(tool_calls=[{"id": script.call_id(index), "function": function}])
    reason = script.reason("stop", "stop", "length")
    yield line() | {"done": True, "done_reason": reason, "prompt_eval_count": 0, "eval_count": 0}


def _converse(script: ReplyScript, cut: Cut) -> Iterator[Json]:
    content: list[Json] = []
    if script.reasoning:
        content.append({"reasoningContent": {"reasoningText": {"text": script.reasoning}}})
    if script.text:
        content.append({"text": script.text})
    for index, (name, arguments) in enumerate(script.tool_calls):
        content.append({"toolUse": {"toolUseId": script.call_id(index), "name": name, "input": arguments}})
    reply = {
        "output": {"message": {"role": "assistant", "content": content}},
        "stopReason": script.reason("end_turn", "tool_use", "max_tokens"),
        "usage": {"inputTokens": 0, "outputTokens": 0, "totalTokens": 0},
        "metrics": {"latencyMs": 0},
    }
    return converse.reply_to_events(reply, cut)


def _cohere(script: ReplyScript, cut: Cut) -> Iterator[Json]:
    content: list[Json] = []
    if script.reasoning:
        content.append({"type": "thinking", "thinking": script.reasoning})
    if script.text:
        content.append({"type": "text", "text": script.text})
    calls: list[Json] = []
    for index, (name, arguments) in enumerate(script.tool_calls):
        function = {"name": name, "arguments": arguments}
        calls.append({"id": script.call_id(index), "type": "function", "function": function})
    reply = {
        "id": "fake-1",
        "message": {"role": "assistant", "content": content, "tool_calls": calls},
        "finish_reason": script.reason("COMPLETE", "TOOL_CALL", "MAX_TOKENS"),
        "usage": {"tokens": {"input_tokens": 0, "output_tokens": 0}},
    }
    return cohere.reply_to_events(reply, cut)


def _interactions(script: ReplyScript, cut: Cut) -> Iterator[Json]:
    steps: list[Json] = []
    if script.reasoning:
        steps.append({"type": "thought", "summary": [{"type": "text", "text": script.reasoning}]})
    if script.text:
        steps.append({"type": "model_output", "content": [{"type": "text", "text": script.text}]})
    for index, (name, arguments) in enumerate(script.tool_calls):
        steps.append({"type": "function_call", "id": script.call_id(index), "name": name, "arguments": arguments})
    status = script.reason("completed", "requires_action", "incomplete")
    reply = {"id": "fake-1", "object": "interaction", "model": "fake", "status": status, "steps": steps}
    return interactions.reply_to_events(reply, cut)


EVENTS: dict[str, Callable[[ReplyScript, Cut], Iterator[Json]]] = {
    "chat": _chat,
    "completions": _completions,
    "responses": _responses,
    "messages": _messages,
    "gemini": _gemini,
    "ollama": _ollama,
    "converse": _converse,
    "cohere": _cohere,
    "interactions": _interactions,
}
