import asyncio
import json

from openai import AsyncOpenAI

import wholestream
from wholestream import ReasoningDelta, Restart, TextDelta

CITY = {"type": "object", "properties": {"city": {"type": "string"}}, "required": ["city"]}
TOOLS = [{"type": "function", "function": {"name": "weather", "parameters": CITY}}]


def run_tool(call):
    if call.name != "weather":  # a model can make a name up; tell it, and it can try again
        return f"Error: there is no tool named {call.name!r}."
    return json.dumps({"asked": call.parse(), "sky": "clear"})


async def ask(client, history):
    stream = await client.chat.completions.create(
        model="my-model", messages=history, tools=TOOLS, stream=True
    )
    async with wholestream.adeltas(stream, restarts=True) as deltas:
        async for delta in deltas:
            match delta:
                case ReasoningDelta(text):
                    print(f"\033[2m{text}\033[0m", end="", flush=True)
                case TextDelta(text):
                    print(text, end="", flush=True)
                case Restart():
                    print("\n[starting again]")  # clear your screen here
    return deltas.reply


async def answer(client, history):
    for _ in range(8):
        reply = await ask(client, history)
        history += reply.to_history()
        if not reply.tool_calls:
            return
        for call in reply.tool_calls:
            history.append({"role": "tool", "tool_call_id": call.id, "content": run_tool(call)})
    raise RuntimeError("no answer after 8 turns")


async def main():
    async with wholestream.wrap(AsyncOpenAI(), preset="chat") as client:
        await answer(client, [{"role": "user", "content": "What is the weather in Seoul?"}])
    print()


asyncio.run(main())
