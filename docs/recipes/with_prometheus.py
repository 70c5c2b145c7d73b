from urllib.parse import urlsplit

from openai import OpenAI
from prometheus_client import Counter, generate_latest

import wholestream

responses = Counter("llm_responses", "LLM responses", ["host", "model", "error"])
repairs = Counter("llm_stream_repairs", "Repairs to LLM replies", ["host", "model", "kind"])


def count(report):
    host, error = urlsplit(report.url).hostname, report.error
    responses.labels(host, report.model, type(error).__name__ if error else "none").inc()
    for kind, number in report.counts.items():
        repairs.labels(host, report.model, kind).inc(number)


with wholestream.wrap(OpenAI(), on_end=count) as client:
    messages = [{"role": "user", "content": "Hi"}]
    list(client.chat.completions.create(model="my-model", messages=messages, stream=True))
print(generate_latest().decode())
