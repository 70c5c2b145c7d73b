from openai import OpenAI
from prometheus_client import Counter, generate_latest

import wholestream

repairs = Counter("llm_stream_repairs", "Repairs to LLM replies", ["kind", "lost"])


def count(repair):
    repairs.labels(repair.kind, repair.lost).inc()


with wholestream.wrap(OpenAI(), on_repair=count) as client:
    messages = [{"role": "user", "content": "Hi"}]
    list(client.chat.completions.create(model="my-model", messages=messages, stream=True))
print(generate_latest().decode())
