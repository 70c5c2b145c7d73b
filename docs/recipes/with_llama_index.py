import os

from llama_index.llms.openai_like import OpenAILike
from openai import AsyncOpenAI, OpenAI

import wholestream

model = OpenAILike(
    model="my-model",
    api_base=os.environ["OPENAI_BASE_URL"],
    is_chat_model=True,
    openai_client=wholestream.wrap(OpenAI()),
    async_openai_client=wholestream.wrap(AsyncOpenAI()),
)

for response in model.stream_complete("Hi"):
    print(response.delta, end="")
