"""Run with: uvicorn fastapi_relay:app"""

import json
from pathlib import Path

import openai
from fastapi import FastAPI, Request
from fastapi.responses import FileResponse, Response, StreamingResponse

import wholestream

app = FastAPI()
client = wholestream.wrap(openai.AsyncOpenAI(), preset="chat")


def event(name, text=""):
    # As JSON, the text holds no line break, so it cannot start another event.
    return f"id: 1\nevent: {name}\ndata: {json.dumps(text)}\n\n"


async def relay(prompt):
    try:
        stream = await client.chat.completions.create(
            model="my-model", messages=[{"role": "user", "content": prompt}], stream=True
        )
        # Closing the tab cancels this generator, and the `with` block closes the upstream request.
        async with wholestream.adeltas(stream, restarts=True) as deltas:
            async for delta in deltas:
                match delta:
                    case wholestream.TextDelta(text):
                        yield event("text", text)
                    case wholestream.Restart():
                        yield event("restart")
    except (openai.APIError, wholestream.StreamError) as error:
        yield event("failed", type(error).__name__)  # the message is for your log, not for visitors
    else:
        # The reason `length` means that the token limit has ended the text.
        yield event("done", deltas.reply.finish_reason)


@app.get("/reply")
def reply(prompt: str, request: Request):
    if "last-event-id" in request.headers:  # a reconnect would run the prompt again; 204 stops it
        return Response(status_code=204)
    return StreamingResponse(relay(prompt), media_type="text/event-stream")


@app.get("/")
def page():
    return FileResponse(Path(__file__).with_suffix(".html"))
