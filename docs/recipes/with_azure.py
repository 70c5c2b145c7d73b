from openai import AzureOpenAI

import wholestream

# Reads AZURE_OPENAI_ENDPOINT and AZURE_OPENAI_API_KEY.
with wholestream.wrap(AzureOpenAI(api_version="2024-10-21")) as client:
    messages = [{"role": "user", "content": "Hi"}]
    stream = client.chat.completions.create(model="my-deployment", messages=messages, stream=True)
    for text in wholestream.deltas(stream).text():
        print(text, end="")
