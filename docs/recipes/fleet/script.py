from openai import OpenAI

messages = [{"role": "user", "content": "What is the dose?"}]
for chunk in OpenAI().chat.completions.create(model="my-model", messages=messages, stream=True):
    print(chunk.choices[0].delta.content or "", end="")
