from anthropic import Anthropic

import wholestream

with wholestream.wrap(Anthropic()) as client:
    messages = [{"role": "user", "content": "Hi"}]
    with client.messages.stream(model="my-model", max_tokens=100, messages=messages) as stream:
        for text in stream.text_stream:
            print(text, end="")
