from urllib.parse import urlsplit

from openai import OpenAI
from prometheus_client import Counter, Histogram, generate_latest

import wholestream

responses = Counter("llm_responses", "LLM responses", ["host", "model", "outcome", "observed"])
waits = Histogram("llm_seconds_to_output", "Seconds to the first output", ["host", "model"])
repairs = Counter("llm_stream_repairs", "Repairs to LLM replies", ["host", "model", "kind"])


def count(report):
    host = urlsplit(report.url or "").hostname
    responses.labels(host, report.model, report.outcome, report.observed).inc()
    if report.seconds_to_output is not None:
        waits.labels(host, report.model).observe(report.seconds_to_output)
    for kind, number in report.counts.items():
        repairs.labels(host, report.model, kind).inc(number)


wholestream.subscribe(count)

with wholestream.wrap(OpenAI()) as client:
    messages = [{"role": "user", "content": "Hi"}]
    list(client.chat.completions.create(model="my-model", messages=messages, stream=True))
print(generate_latest().decode())
