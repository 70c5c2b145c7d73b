import litellm
from openai import OpenAI

import wholestream

client = wholestream.wrap(OpenAI())
messages = [{"role": "user", "content": "Hi"}]

for chunk in litellm.completion("openai/my-model", messages, stream=True, client=client):
    print(chunk.choices[0].delta.content or "", end="")
