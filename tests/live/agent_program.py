"""A LangGraph agent. It answers each line of its input with a line of JSON: the text that it streamed, and whose."""

import json
import sys

from langchain_openai import ChatOpenAI
from langgraph.graph import START, MessagesState, StateGraph
from langgraph.prebuilt import ToolNode, tools_condition


def free_seats(port: str) -> int:
    """How many seats the next ferry from this port has left."""
    return len(port)


length = {"max_tokens": 48, "ignore_eos": True}
model = ChatOpenAI(model="m", max_retries=0, extra_body=length).bind_tools([free_seats])
graph = StateGraph(MessagesState)
graph.add_node("model", lambda state: {"messages": [model.invoke(state["messages"])]})
graph.add_node("tools", ToolNode([free_seats]))
graph.add_edge(START, "model").add_conditional_edges("model", tools_condition).add_edge("tools", "model")
agent = graph.compile()

for question in sys.stdin:
    chunks = [chunk for chunk, _ in agent.stream({"messages": [question.strip()]}, stream_mode="messages")]
    models = [chunk.response_metadata["model_name"] for chunk in chunks if "model_name" in chunk.response_metadata]
    print(json.dumps({"text": "".join(chunk.text for chunk in chunks), "models": models}), flush=True)
