"""An agent on a server that sends its model's tool calls as text."""

from langchain_core.messages import HumanMessage
from langchain_openai import ChatOpenAI
from langgraph.graph import START, MessagesState, StateGraph
from langgraph.prebuilt import ToolNode, tools_condition

import wholestream

wholestream.wrap_all(preset="agent")


def free_seats(port: str) -> int:
    """How many seats the next ferry from this port has left."""
    return len(port)


model = ChatOpenAI(model="my-model", streaming=True).bind_tools([free_seats])
graph = StateGraph(MessagesState)
graph.add_node("model", lambda state: {"messages": [model.invoke(state["messages"])]})
graph.add_node("tools", ToolNode([free_seats]))
graph.add_edge(START, "model").add_conditional_edges("model", tools_condition).add_edge(
    "tools", "model"
)

state = graph.compile().invoke({"messages": [HumanMessage("Is there room on the Oban ferry?")]})
print(state["messages"][-1].content)
