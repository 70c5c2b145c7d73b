"""Takes a server's URL and some steps of set-up. It makes five requests, and prints the replies and the spans."""

import json
import sys

import boto3
import httpx

import wholestream

url, *steps = sys.argv[1:]
settings = {"endpoint_url": url, "aws_access_key_id": "none", "aws_secret_access_key": "none"}
tables = boto3.client("dynamodb", "us-east-1", **settings)
bedrock = boto3.client("bedrock-runtime", "us-east-1", **settings)
http = httpx.Client()


def start_opentelemetry():
    from opentelemetry.instrumentation.botocore import BotocoreInstrumentor
    from opentelemetry.instrumentation.httpx import HTTPXClientInstrumentor
    from opentelemetry.sdk.trace import TracerProvider
    from opentelemetry.sdk.trace.export import SimpleSpanProcessor
    from opentelemetry.sdk.trace.export.in_memory_span_exporter import InMemorySpanExporter

    exporter, provider = InMemorySpanExporter(), TracerProvider()
    provider.add_span_processor(SimpleSpanProcessor(exporter))
    instrumentors.extend([BotocoreInstrumentor(), HTTPXClientInstrumentor()])
    for instrumentor in instrumentors:
        instrumentor.instrument(tracer_provider=provider)
    return lambda: [[span.name, dict(span.attributes)] for span in exporter.get_finished_spans()]


def start_xray():
    from aws_xray_sdk.core import patch, xray_recorder

    # Without sampling it asks no daemon for rules, and a segment that is never ended is never sent.
    xray_recorder.configure(sampling=False, streaming_threshold=1000)
    patch(["botocore", "httpx"])
    segment = xray_recorder.begin_segment("test")
    return lambda: [[span.name, span.http, span.in_progress] for span in segment.subsegments]


instrumentors, spans = [], list
for step in steps:
    match step:
        case "otel":
            spans = start_opentelemetry()
        case "xray":
            spans = start_xray()
        case "wrap_all":
            protection = wholestream.wrap_all()
        case "wrap":
            wholestream.wrap(bedrock)
            wholestream.wrap(http)
        case "undo":
            protection.undo()
        case "uninstrument":
            for instrumentor in instrumentors:
                instrumentor.uninstrument()

model = {"modelId": "anthropic.claude"}
replies = [tables.list_tables()["TableNames"]]
events = bedrock.converse_stream(**model, messages=[])["stream"]
replies.append("".join(event["contentBlockDelta"]["delta"]["text"] for event in events if "contentBlockDelta" in event))
replies.append("".join(wholestream.deltas(bedrock.converse_stream(**model, messages=[])).text()))
replies.append("".join(wholestream.deltas(bedrock.invoke_model_with_response_stream(**model, body=b"{}")).text()))
body = http.post(f"{url}/v1/chat/completions", json={"messages": [], "stream": True}).text
replies.append("noticed" if "truncated" in body else "missed")
print(json.dumps({"replies": replies, "spans": spans()}))
