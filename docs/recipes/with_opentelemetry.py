from openai import OpenAI
from opentelemetry.sdk.metrics import MeterProvider
from opentelemetry.sdk.metrics.export import InMemoryMetricReader

import wholestream

reader = InMemoryMetricReader()  # in production, your exporter's
repairs = MeterProvider([reader]).get_meter("app").create_counter("llm.stream.repairs")


def count(repair):
    repairs.add(1, {"kind": repair.kind, "lost": repair.lost})


with wholestream.wrap(OpenAI(), on_repair=count) as client:
    messages = [{"role": "user", "content": "Hi"}]
    list(client.chat.completions.create(model="my-model", messages=messages, stream=True))
print(reader.get_metrics_data().to_json())
