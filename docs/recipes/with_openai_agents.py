import asyncio

from agents import Agent, Runner, set_tracing_disabled

import wholestream

wholestream.wrap_all()
set_tracing_disabled(True)  # traces go to OpenAI, whichever server answers


async def main():
    result = Runner.run_streamed(Agent(name="Assistant", model="my-model"), "Hi")
    async for event in result.stream_events():
        if event.type == "raw_response_event" and event.data.type == "response.output_text.delta":
            print(event.data.delta, end="")


asyncio.run(main())
