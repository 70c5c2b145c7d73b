import json

import pytest

from tests.markup.writing import DIALECTS
from wholestream._markup.name_watch import NameWatch
from wholestream._markup.offer import Offer
from wholestream._model.request import Request

CALL = '{"name": "pay", "arguments": {"amount": 15}}'
LEAKS = [
    'to=functions.pay json\n{"amount": 15}',
    'assistantcommentary to=functions.payjson{"amount": 15}',
    "<|start|>assistant to=pay<|message|>",
    "<|tool_call_start|>[pay(amount=15)]<|tool_call_end|>",
    "<|python_start|>[pay(amount=15)]<|python_end|>",
    "<|python_tag|>pay(amount=15)",
    '<|tools_prefix|>[{"pay": {"amount": 15}}]<|tools_suffix|>',
    f"<|action_start|><|plugin|>\n{CALL}<|action_end|>",
    '<|assistant|>pay\n{"amount": 15}',
    f"function call<|role_sep|>\n{CALL}",
    f"<longcat_tool_call>{CALL}</longcat_tool_call>",
    f"<tool_call>\n```json\n{CALL}\n```\n</tool_call>",
    f"[TOOL_REQUEST]{CALL}[END_TOOL_REQUEST]",
    "<function_call> {'name': 'pay', 'arguments': '{}'}",
    '<tool_call>{"arguments": {"note": "' + "x" * 20_000 + '"}, "name": "pay"}',
    f'<tool_call>{{"name": "other"}}</tool_call><tool_call>{CALL}',
    "<tool_use>\n    <id>1</id>\n    <name>pay</name>\n</tool_use>",
    "<use_mcp_tool>\n<server_name>bank</server_name>\n<tool_name>pay</tool_name>",
    "<tool_code>\nprint(default_api.pay(amount=15))\n</tool_code>",
    "<tool_call>pay amount=15</tool_call>",
    '<function name="pay"><param name="amount">15</param></function>',
    '<function>pay</function>{"amount": 15}',
    "✿FUNCTION✿: pay\n✿ARGS✿: {}",
    "call:pay{amount:15}",
    'functions.pay:0{"amount": 15}',
    "pay<arg_key>amount</arg_key>",
    "pay<｜tool▁sep｜>{}",
    f"{CALL}\n</tool_call>",
    f"«<tool_call>{CALL}</tool_call>»",
    *(write([("pay", {"amount": 15})]) for name, write in DIALECTS.items() if name != "bare_list"),
]
ANSWERS = [
    "I can <b>pay</b> it, or call pay(amount=15).",
    '<form action="pay"><button name="pay">pay</button><input name="search"></form>',
    "<search><form>search</form></search>",
    "<toolbar>pay</toolbar><tool-tip>pay</tool-tip><call-to-action>pay</call-to-action>",
    "<steps><action>pay</action><name>pay</name><function>pay</function></steps>",
    "<tools><tool><name>search</name></tool></tools>",
    '<method name="pay"><parameter name="amount"/></method>',
    f"The JSON is {CALL}, as in [1].",
    f'It has a <tool_call> tag, which holds {CALL}. <a name="pay">',
    "After <tool_call> pay attention to the name.",
    "<|channel|>final<|message|>pay<|return|>",
    "<|START_RESPONSE|>search (the web) first",
    "[pay](https://example.com) [invoke](pay) [NOTE] pay(amount=15)",
    "to=functions.payment and <function=repay>",
    '<tool_call>{"name": "other"}</tool_call> and {"name": "pay"}',
    f"<think><tool_call>{CALL}</tool_call></think>No need.",
]


def is_found(text, tools=({"name": "pay"}, {"name": "search"})):
    verdicts = set()
    for size in len(text), 7, 1:
        watch = NameWatch(Offer(Request("POST", json.dumps({"tools": tools}).encode())))
        for start in range(0, len(text), size):
            watch.add(text[start : start + size])
        verdicts.add(watch.finish())
    [verdict] = verdicts
    return verdict


@pytest.mark.parametrize("leak", LEAKS, ids=range(len(LEAKS)))
def test_a_declared_name_in_markup_is_found_outside_code(leak):
    assert is_found(leak)
    assert is_found(f"Run `ls`. {leak}\nIt is paid.")
    assert not is_found(leak, tools=[{"name": "refund"}])
    assert not is_found(f"````\n{leak}\n````\nThat is how.")
    assert not is_found(f"<pre>{leak}</pre>")


@pytest.mark.parametrize("answer", ANSWERS)
def test_html_xml_and_prose_pass(answer):
    assert not is_found(answer)


@pytest.mark.parametrize("length", [*range(15_340, 15_370, 3), *range(16_360, 16_390, 3)])
def test_it_makes_no_difference_where_a_batch_ends(length):
    prose = "a" * length
    assert is_found(f"{prose} <tool_use>pay</tool_use> {prose}")
    assert not is_found(f"{prose} `<tool_use>pay</tool_use>` {prose}")


def test_a_draft_counts_if_no_answer_follows_it():
    assert is_found(f"<think><tool_call>{CALL}</tool_call></think>\n")
