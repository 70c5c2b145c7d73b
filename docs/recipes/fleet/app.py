import os

from fastapi import FastAPI
from openai import AsyncOpenAI

app, client = FastAPI(), AsyncOpenAI()


@app.get("/ask")
async def ask(question: str):
    messages = [{"role": "user", "content": question}]
    stream = await client.chat.completions.create(model="my-model", messages=messages, stream=True)
    return {
        "answer": "".join([chunk.choices[0].delta.content or "" async for chunk in stream]),
        "worker": os.getpid(),
    }
