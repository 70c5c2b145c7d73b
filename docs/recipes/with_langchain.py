from langchain_openai import ChatOpenAI
from openai import DefaultAsyncHttpxClient, DefaultHttpxClient

import wholestream

model = ChatOpenAI(
    model="my-model",
    http_client=wholestream.wrap(DefaultHttpxClient()),
    http_async_client=wholestream.wrap(DefaultAsyncHttpxClient()),
)

for chunk in model.stream("Hi"):
    print(chunk.content, end="")
