import os

import requests

import wholestream

url = os.environ["OPENAI_BASE_URL"] + "/chat/completions"
body = {"model": "my-model", "messages": [{"role": "user", "content": "Hi"}], "stream": True}

with requests.post(url, json=body, stream=True, timeout=120) as response:
    response.raise_for_status()
    # In place of response.iter_lines(), a `data: ` check and json.loads().
    for text in wholestream.deltas(response.iter_content(None), api="chat").text():
        print(text, end="")
