import litellm

import wholestream

wholestream.wrap_all()
messages = [{"role": "user", "content": "Hi"}]

for chunk in litellm.completion("openai/my-model", messages, stream=True):
    print(chunk.choices[0].delta.content or "", end="")
