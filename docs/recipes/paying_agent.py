"""Without `wrap_all`, a stream that stops at `{"amount": 1` makes this agent pay 1."""

from langchain_core.messages import HumanMessage
from langchain_openai import ChatOpenAI
from langgraph.graph import START, MessagesState, StateGraph
from langgraph.prebuilt import ToolNode, tools_condition

import wholestream

wholestream.wrap_all()


def pay(amount: int) -> str:
    """Pay the invoice."""
    print(f"pay({amount=})")
    return "paid"


model = ChatOpenAI(model="my-model", streaming=True).bind_tools([pay])
graph = StateGraph(MessagesState)
graph.add_node("model", lambda state: {"messages": [model.invoke(state["messages"])]})
graph.add_node("tools", ToolNode([pay]))
graph.add_edge(START, "model").add_conditional_edges("model", tools_condition)
graph.compile().invoke({"messages": [HumanMessage("Pay the invoice for 1500.")]})
