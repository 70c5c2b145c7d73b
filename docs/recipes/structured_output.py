from openai import OpenAI
from pydantic import BaseModel, ConfigDict

import wholestream


class Invoice(BaseModel):
    model_config = ConfigDict(extra="forbid")  # OpenAI's strict mode needs this

    customer: str
    amount: int


client = wholestream.wrap(OpenAI(), preset="agent")
schema = {"name": "invoice", "schema": Invoice.model_json_schema(), "strict": True}
stream = client.chat.completions.create(
    model="my-model",
    messages=[{"role": "user", "content": "Make an invoice: Zoë owes us 1500."}],
    response_format={"type": "json_schema", "json_schema": schema},
    stream=True,
)
reply = wholestream.deltas(stream).collect()
if reply.refusal or reply.finish_reason != "stop":
    raise RuntimeError(f"no invoice: {reply.refusal or reply.finish_reason}")
invoice = Invoice.model_validate(reply.parse())
print(invoice)
