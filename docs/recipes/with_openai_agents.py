import asyncio

from agents import Agent, Runner, set_default_openai_client, set_tracing_disabled
from openai import AsyncOpenAI

import wholestream

set_default_openai_client(wholestream.wrap(AsyncOpenAI()), use_for_tracing=False)
set_tracing_disabled(True)  # traces go to OpenAI, whichever server answers


async def main():
    result = Runner.run_streamed(Agent(name="Assistant", model="my-model"), "Hi")
    async for event in result.stream_events():
        if event.type == "raw_response_event" and event.data.type == "response.output_text.delta":
            print(event.data.delta, end="")


asyncio.run(main())
