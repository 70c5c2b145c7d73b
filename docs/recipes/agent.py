import json

from anthropic import Anthropic
from openai import OpenAI

import wholestream

CITY = {"type": "object", "properties": {"city": {"type": "string"}}, "required": ["city"]}
WEATHER = {"name": "weather", "description": "The weather in a city."}


class Chat:
    def ask(self, history):
        tools = [{"type": "function", "function": {**WEATHER, "parameters": CITY}}]
        return OpenAI().chat.completions.create(
            model="my-model", messages=history, tools=tools, stream=True
        )

    def answers(self, results):
        return [{"role": "tool", "tool_call_id": id, "content": text} for id, text in results]


class Responses:
    def ask(self, history):
        return OpenAI().responses.create(
            model="my-model",
            input=history,
            tools=[{"type": "function", **WEATHER, "parameters": CITY}],
            include=["reasoning.encrypted_content"],
            store=False,
            stream=True,
        )

    def answers(self, results):
        kind = "function_call_output"
        return [{"type": kind, "call_id": id, "output": text} for id, text in results]


class Messages:
    def ask(self, history):
        return Anthropic().messages.create(
            model="my-model",
            messages=history,
            tools=[{**WEATHER, "input_schema": CITY}],
            thinking={"type": "enabled", "budget_tokens": 1024},
            max_tokens=2048,
            stream=True,
        )

    def answers(self, results):
        kind = "tool_result"
        blocks = [{"type": kind, "tool_use_id": id, "content": text} for id, text in results]
        return [{"role": "user", "content": blocks}]


def weather(arguments):
    return json.dumps({"asked": arguments, "sky": "clear"})


def run(api, question):
    """The loop is the same for every API."""
    history = [{"role": "user", "content": question}]
    for _ in range(8):
        with wholestream.deltas(api.ask(history)) as deltas:
            for text in deltas.text():
                print(text, end="", flush=True)
        reply = deltas.reply
        history += reply.to_history()  # with its reasoning; it raises for an unfinished call
        if not reply.tool_calls:
            print()
            return history
        history += api.answers([(call.id, weather(call.parse())) for call in reply.tool_calls])
    raise RuntimeError("no answer after 8 turns")


if __name__ == "__main__":
    for api in Chat(), Responses(), Messages():
        run(api, "What is the weather in Seoul?")
