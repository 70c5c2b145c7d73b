import json

from anthropic import Anthropic
from openai import OpenAI

import wholestream

CITY = {"type": "object", "properties": {"city": {"type": "string"}}, "required": ["city"]}
WEATHER = {"name": "weather", "description": "The weather in a city."}


class Chat:
    def __init__(self):
        self.client = wholestream.wrap(OpenAI(), preset="agent")

    def ask(self, history):
        tools = [{"type": "function", "function": {**WEATHER, "parameters": CITY}}]
        return self.client.chat.completions.create(
            model="my-model", messages=history, tools=tools, stream=True
        )

    def answers(self, results):
        return [{"role": "tool", "tool_call_id": id, "content": text} for id, text in results]


class Responses:
    def __init__(self):
        self.client = wholestream.wrap(OpenAI(), preset="agent")

    def ask(self, history):
        return self.client.responses.create(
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
    def __init__(self):
        self.client = wholestream.wrap(Anthropic(), preset="agent")

    def ask(self, history):
        return self.client.messages.create(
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


FUNCTIONS = {"weather": weather}


def run_tool(call):
    if call.name not in FUNCTIONS:  # a model can make a name up; tell it, and it can try again
        return f"Error: there is no tool named {call.name!r}."
    return FUNCTIONS[call.name](call.parse())


def run(api, question):
    """The loop is the same for every API."""
    history = [{"role": "user", "content": question}]
    for _ in range(8):
        reply = wholestream.deltas(api.ask(history)).collect()
        history += reply.to_history()  # with the reasoning and signatures that the API wants back
        if not reply.tool_calls:
            print(reply.text)
            return history
        history += api.answers([(call.id, run_tool(call)) for call in reply.tool_calls])
    raise RuntimeError("no answer after 8 turns")


if __name__ == "__main__":
    for api in Chat(), Responses(), Messages():
        run(api, "What is the weather in Seoul?")
