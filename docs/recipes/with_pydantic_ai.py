import asyncio

from pydantic_ai import Agent
from pydantic_ai.models.openai import OpenAIChatModel

import wholestream

wholestream.wrap_all()
agent = Agent(OpenAIChatModel("my-model"))


async def main():
    async with agent.run_stream("Hi") as result:
        async for text in result.stream_text(delta=True):
            print(text, end="")


asyncio.run(main())
