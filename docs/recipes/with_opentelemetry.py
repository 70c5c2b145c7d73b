from urllib.parse import urlsplit

from openai import OpenAI
from opentelemetry.sdk.metrics import MeterProvider
from opentelemetry.sdk.metrics.export import InMemoryMetricReader

import wholestream

reader = InMemoryMetricReader()  # in production, your exporter's
meter = MeterProvider([reader]).get_meter("app")
responses = meter.create_counter("llm.responses")
repairs = meter.create_counter("llm.stream.repairs")


def count(report):
    where = {"host": urlsplit(report.url).hostname, "model": report.model or ""}
    responses.add(1, where | {"error": type(report.error).__name__ if report.error else "none"})
    for kind, number in report.counts.items():
        repairs.add(number, where | {"kind": kind})


with wholestream.wrap(OpenAI(), on_end=count) as client:
    messages = [{"role": "user", "content": "Hi"}]
    list(client.chat.completions.create(model="my-model", messages=messages, stream=True))
print(reader.get_metrics_data().to_json())
