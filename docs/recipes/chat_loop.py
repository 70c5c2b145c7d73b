import asyncio
import json

from openai import AsyncOpenAI

import wholestream
from wholestream import ReasoningDelta, TextDelta

CITY = {"type": "object", "properties": {"city": {"type": "string"}}, "required": ["city"]}
TOOLS = [{"type": "function", "function": {"name": "weather", "parameters": CITY}}]


async def ask(client, history):
    stream = await client.chat.completions.create(
        model="my-model", messages=history, tools=TOOLS, stream=True
    )
    async with wholestream.adeltas(stream) as deltas:
        async for delta in deltas:
            match delta:
                case ReasoningDelta(text):
                    print(f"\033[2m{text}\033[0m", end="", flush=True)
                case TextDelta(text):
                    print(text, end="", flush=True)
    return deltas.reply


async def answer(client, history):
    for _ in range(8):
        reply = await ask(client, history)
        history.append(reply.to_message())
        if not reply.tool_calls:
            return
        for call in reply.tool_calls:
            result = json.dumps({"city": call.parse()["city"], "sky": "clear"})
            history.append({"role": "tool", "tool_call_id": call.id, "content": result})
    raise RuntimeError("no answer after 8 turns")


async def main():
    async with wholestream.wrap(AsyncOpenAI(), resume=3, prefill=True) as client:
        await answer(client, [{"role": "user", "content": "What is the weather in Seoul?"}])
    print()


asyncio.run(main())
