import asyncio

from openai import AsyncOpenAI
from pydantic_ai import Agent
from pydantic_ai.models.openai import OpenAIChatModel
from pydantic_ai.providers.openai import OpenAIProvider

import wholestream

provider = OpenAIProvider(openai_client=wholestream.wrap(AsyncOpenAI()))
agent = Agent(OpenAIChatModel("my-model", provider=provider))


async def main():
    async with agent.run_stream("Hi") as result:
        async for text in result.stream_text(delta=True):
            print(text, end="")


asyncio.run(main())
