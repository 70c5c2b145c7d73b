import os

from llama_index.llms.openai_like import OpenAILike

import wholestream

wholestream.wrap_all()
model = OpenAILike(model="my-model", api_base=os.environ["OPENAI_BASE_URL"], is_chat_model=True)

for response in model.stream_complete("Hi"):
    print(response.delta, end="")
