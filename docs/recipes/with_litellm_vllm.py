import os

import litellm
from litellm.llms.custom_httpx.http_handler import HTTPHandler

import wholestream

handler = HTTPHandler()
wholestream.wrap(handler.client)
messages = [{"role": "user", "content": "Hi"}]
url = os.environ["OPENAI_BASE_URL"]

for chunk in litellm.completion(
    "hosted_vllm/my-model", messages, stream=True, api_base=url, client=handler
):
    print(chunk.choices[0].delta.content or "", end="")
