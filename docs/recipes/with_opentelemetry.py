from urllib.parse import urlsplit

from openai import OpenAI
from opentelemetry.sdk.metrics import MeterProvider
from opentelemetry.sdk.metrics.export import InMemoryMetricReader

import wholestream

reader = InMemoryMetricReader()  # in production, your exporter's
meter = MeterProvider([reader]).get_meter("app")
responses = meter.create_counter("llm.responses")
durations = meter.create_histogram("llm.response.duration", unit="s")
repairs = meter.create_counter("llm.stream.repairs")


def count(report):
    where = {"host": urlsplit(report.url or "").hostname or "", "model": report.model or ""}
    responses.add(1, where | {"outcome": report.outcome, "observed": report.observed})
    durations.record(report.seconds, where)
    for kind, number in report.counts.items():
        repairs.add(number, where | {"kind": kind})


wholestream.subscribe(count)

with wholestream.wrap(OpenAI()) as client:
    messages = [{"role": "user", "content": "Hi"}]
    list(client.chat.completions.create(model="my-model", messages=messages, stream=True))
print(reader.get_metrics_data().to_json())
