from langchain_openai import ChatOpenAI

import wholestream

model = ChatOpenAI(model="my-model")
wholestream.wrap(model.root_client)
wholestream.wrap(model.root_async_client)

for chunk in model.stream("Hi"):
    print(chunk.content, end="")
