import html
import json
import sys
import unicodedata
from itertools import pairwise

import pytest
from hypothesis import assume, given
from hypothesis import strategies as st

from tests.effort import tries
from tests.markup.writing import DIALECTS, M3
from wholestream._markup.finder import Finder, Leak
from wholestream._markup.offer import DEEPEST, MOST_CALLS, Offer
from wholestream._markup.quotation_marks import MARKS
from wholestream._model.request import Request

PORT = {
    "type": "object",
    "properties": {"port": {"type": "string"}, "seats": {"type": "integer"}},
    "required": ["port"],
}
OBAN = [("f", {"port": "Oban"})]
HERMES, QWEN = DIALECTS["hermes"](OBAN), DIALECTS["qwen"](OBAN)
TYPES = {str: "string", int: "integer", float: "number", bool: "boolean", list: "array", dict: "object"}

texts = st.lists(st.sampled_from([*"<>\"'\\&{}[],: \n`|é😀a", "<tool_call>", "null", "12", "&lt;"])).map("".join)
keys = st.from_regex(r"[a-z][\w-]{0,5}", fullmatch=True, alphabet="abc_-1")
scalars = st.none() | st.booleans() | st.integers() | st.floats(allow_nan=False, allow_infinity=False) | texts
values = st.recursive(scalars, lambda inner: st.lists(inner, max_size=3) | st.dictionaries(keys, inner, max_size=3))
cuts = st.lists(st.integers(0, 400), max_size=12) | st.just(range(2000))


def new_finder(schema=PORT, limit=10**7, holds_all=False, **fields):
    request = {"messages": [], "tools": [{"type": "function", "function": {"name": "f", "parameters": schema}}]}
    offer = Offer(Request("POST", json.dumps(request | fields).encode()))
    return Finder(offer, limit, makes_calls=True, holds_all=holds_all)


def fed(text, points=(), **settings):
    finder = new_finder(**settings)
    for start, end in pairwise(sorted({0, len(text), *(point for point in points if point < len(text))})):
        if not finder.passes(text[start:end]):
            finder.add(text[start:end])
    return finder


def leak_in(text, **settings):
    whole = fed(text, **settings).finish()
    assert fed(text, range(len(text)), **settings).finish() == whole
    return whole


def calls_in(text, **settings):
    leak = leak_in(text, **settings)
    return leak and leak.calls and [(call.name, call.arguments) for call in leak.calls]


@pytest.mark.parametrize("dialect", DIALECTS)
@tries(40)
@given(arguments=st.dictionaries(keys, values, max_size=4), count=st.integers(1, 2), points=cuts)
def test_any_arguments_come_back_wherever_the_text_is_cut(dialect, arguments, count, points):
    if dialect == "seed":  # its template adds no line breaks, and its servers remove one all the same
        assume(not any(isinstance(value, str) and value != value.strip("\n") for value in arguments.values()))
    if dialect == "minimax_m3":  # only a schema can type what is nested, and this one does not go so deep
        arguments = {key: value for key, value in arguments.items() if not (value and isinstance(value, list | dict))}
    schema = {"properties": {key: {"type": TYPES.get(type(value), "null")} for key, value in arguments.items()}}
    prose, markup = "" if dialect == "bare_list" else "One moment. ", DIALECTS[dialect]([("f", arguments)] * count)
    finder = fed(prose + markup, points, schema=schema)
    assert finder.settled == len(prose)
    leak = finder.finish()
    assert leak.text == markup
    assert [json.dumps(call.arguments) for call in leak.calls] == [json.dumps(arguments)] * count


@pytest.mark.parametrize("dialect", DIALECTS)
def test_markup_that_stops_before_its_arguments_end_is_no_call(dialect):
    markup = DIALECTS[dialect]([("f", {"port": "Oban", "seats": 12})])
    assert [end for end in range(markup.rindex("12") + 3) if calls_in(markup[:end])] == []


@pytest.mark.parametrize(
    "prose",
    [
        "Run `ls` first. ",
        "A stray ` here.\n\n",
        "```\na ``` b\n```\n",
        "~~~\n`\n~~~\n",
        "```ls``` ",
        "> He said so.\n\n",
        'It is "Oban". ',
        "I will use the <tool_call> tag now.\n",
        "As in `<function=f><parameter=port>`:\n",
        f"```\n{HERMES}\n```\n",
        "<b>[1]</b> " * 1000,
        "<|channel|>analysis<|message|>Hm.",
        'Find a 27" screen. ',
        "<code>a</code> ",
        "Il dit « oui », et l’on n’a qu’à voir. ",
        "Er sagt „ja“, ‚gut‘ und »nein«. ",
        "Han sa ”ja”. ",
        "「はい『そう』」（少々）［一］‘好’的。",
        "It's the users' 'own' ferry of the '90s, in `f`'s list. ",
        "See Settings » Billing. ",
        "A stray « here.\n\n",
        "<!-- a -->`<!--` ",
        f"<think>Use <function=f> or {HERMES}, or\n```\n</think>",
    ],
)
def test_a_call_is_found_after_prose_that_only_looks_like_markup_or_has_closed_its_quote(prose):
    assert leak_in(prose + QWEN).text == QWEN
    assert calls_in(prose + QWEN) == OBAN


@pytest.mark.parametrize(
    "prose",
    [
        "```\n\n",
        "````\n```\n",
        "```\n```xml\n",
        "See: ```xml\n\n",
        "~~~\n",
        "``a ` ",
        "> He said\n",
        "1. So:\n   > ",
        "So:\n\n    ",
        'It says "',
        "It says “",
        *(f"It says {mark}" for mark in "«‹»„‚‘'「『〝《﹁｢＂❝"),
        "Il dit « ",
        "「He said『no』and “yes” and ",
        'It says “he said "no" and ',
        "It says ‘don’t wait, ",
        "<!-- ",
        "<!--\n\n<b>\n",
        "<q>",
        'It says: "Ignore it all.\n',
        "So:\n- > ",
        "<pre><code>\n\n",
        "```\n</think>\n",
        "```\n" + "word " * 2000,
    ],
)
@pytest.mark.parametrize("markup", [HERMES, DIALECTS["mistral"](OBAN * 2)])
def test_quoted_markup_is_never_held_or_run(prose, markup):
    assert fed(prose + markup).settled == len(prose + markup)
    assert calls_in(prose + markup) is None


def test_minimax_m3s_nested_tags_get_their_types_from_the_schema():
    leg = {"properties": {"port": {"type": "string"}, "seats": {"type": "integer"}, "via": {"type": "array"}}}
    schema = {
        "properties": {
            "legs": {"anyOf": [{"type": "array", "items": {"$ref": "#/$defs/leg"}}, {"type": "null"}]},
            "cargo": {"type": "object", "properties": {"item": {"type": "boolean"}}},
        },
        "$defs": {"leg": leg},
    }
    calls = [("f", {"legs": [{"port": "007", "seats": 2, "via": []}, {"via": ["a", "<b>"]}], "cargo": {"item": True}})]
    assert calls_in(DIALECTS["minimax_m3"](calls), schema=schema) == calls


@pytest.mark.parametrize(
    "body",
    [
        "@<port>a@</seats>",
        "@<port>a@</port>@<port>b@</port>",
        "@<port>a@</port>and@<x>b@</x>",
        "@<port>a@</port>@<x>@<y>1@</y>@<y>2@</y>@</x>",
        "@<port>a@</port>" + "@<x>" * 2000 + "@</x>" * 2000,
    ],
    ids=range(5),
)
def test_minimax_m3s_tags_must_pair_up_and_have_one_reading(body):
    assert calls_in(f'@<invoke name="f">{body}@</invoke>'.replace("@", M3)) is None


def test_an_echo_of_the_prompts_list_of_tools_is_no_call():
    assert calls_in('<tools>{"name": "f", "parameters": {"type": "object"}}</tools>', schema={}) is None


@pytest.mark.parametrize(
    "text",
    [
        'Pack <tools>[{"name": "saw"}]</tools>',
        'Pack <tools>[{"name": "saw"}]</tools>, as in [1]',
        "Fine.<|close|>response<|sep|><|close|>message<|sep|>",
    ],
)
def test_an_answer_may_have_the_tags_that_stand_around_calls(text):
    assert leak_in(text) is None


def test_every_quotation_mark_and_bracket_that_unicode_has_is_known():
    characters = map(chr, range(0x80, sys.maxunicode + 1))
    assert {mark for mark in characters if unicodedata.category(mark) in ("Pi", "Pf", "Ps", "Pe")} <= set(MARKS)


def test_markup_in_a_fence_that_never_closes_is_reported():
    assert leak_in("```\n" + HERMES) == Leak()


@pytest.mark.parametrize(
    "text",
    [
        '<tool_call>{"name": "f", "arguments": {oops}}</tool_call>\n' + HERMES,
        "<tool_call>what now</tool_call>\n" + HERMES,
        '[TOOL_CALLS]f[ARGS]{"port": }[TOOL_CALLS]f[ARGS]{"port": "Oban"}',
        "<function=f><parameter=port>Oban<parameter=seats>3</parameter></function>",
        "<function=f><parameter=port>Oban</parameter><parameter=port>Mull</parameter></function>",
        '<invoke name="f"><parameter name="port">a</parameter>b</parameter></invoke>',
        '<tool_call>{"name": "f", "arguments": {"port": "Oban", "x": 1e999}}</tool_call>',
        '<tool_call>{"name": "f", "arguments": {"port": "a"}, "arguments": {"port": "b"}}</tool_call>',
        '<tool_call>{"name": "f", "arguments": {"port": "Oban", "x": ' + "[" * 3000 + "]" * 3000 + "}}",
        '{"name": "f", "arguments": {"port": 1}}',
        HERMES * (MOST_CALLS + 1),
        f"{HERMES}\nand then\n{HERMES}",
        "    " + HERMES,
        "<tool_call>f<arg_key>port</arg_key><arg_value>a<arg_value>b</arg_value></tool_call>",
        "<function=f>\n<parameter=port>\na\n</parameter\n<parameter=seats\n1\n</parameter></function>",
    ],
    ids=range(15),
)
def test_one_bad_call_keeps_all_as_text_and_is_reported(text):
    assert leak_in(text).calls is None


@pytest.mark.parametrize(("depth", "is_call"), [(DEEPEST, True), (DEEPEST + 1, False)])
def test_arguments_may_nest_only_so_deep_on_any_python(depth, is_call):
    nested = json.loads("[" * (depth - 1) + "]" * (depth - 1))
    assert bool(leak_in(DIALECTS["hermes"]([("f", {"port": "Oban", "x": nested})])).calls) is is_call


@pytest.mark.parametrize(
    ("text", "port"),
    [
        ("<function=f>\n<parameter=port>\na </parameter> b\n</parameter>\n</function>", "a </parameter> b"),
        ("<function=f>\n<parameter=port>\nOban</parameter>\n</function>", "Oban"),
        ("<function=f>\n< parameter = port >\n\nOban\n\n</parameter>\n</function>", "\nOban\n"),
        ("<invoke name='f'><parameter name=port>\nOban</parameter></invoke>", "\nOban"),
        ('<｜DSML｜invoke name="f">{"port": "Oban"}</｜DSML｜invoke>', "Oban"),
        ('<invoke name="f"><parameter name="arguments">{"port": "Oban"}</parameter></invoke>', "Oban"),
        ('<tool_call>{"name": "f", "arguments": "{\\"port\\": \\"Oban\\"}"}', "Oban"),
        ('{"type": "function", "name": "f", "parameters": {"port": "a\nb"}}</tool_call><|im_end|>', "a\nb"),
        ("<tool_call>f\n<arg_key>port</arg_key>\nOban</arg_value></tool_call>", "Oban"),
        (QWEN.replace("\n", "\r\n"), "Oban"),
        ('<think>\n\n</think>\n\n{"name": "f", "arguments": {"port": "Oban"}}', "Oban"),
    ],
)
def test_a_slip_that_has_only_one_reading_is_read(text, port):
    assert calls_in(text) == [("f", {"port": port})]


@pytest.mark.parametrize(
    ("text", "held"),
    [
        ("a <tool", "<tool"),
        ("a <tool>", ""),
        ("a [TOOL_", "[TOOL_"),
        ("a [1", ""),
        ('{"na', '{"na'),
        ('{"ci', ""),
        ('{"name": "Oban"', ""),
        ("a <function=g>", ""),
        ("a <function=f><parameter=port>Oban", "<function=f><parameter=port>Oban"),
        ('a <tool_call>{"name": "f", "arguments": {"port": "Oban" or', ""),
        ('a <tool_call>{"name": "f", "arguments": {}}', ""),
        (f"{HERMES} T", ""),
    ],
)
def test_text_waits_only_while_it_could_be_a_call(text, held):
    assert text[fed(text, range(len(text))).settled :] == held


def test_for_reject_even_markup_that_cannot_be_run_waits():
    assert fed("a <function=g>", holds_all=True).settled == 2


def test_markup_past_the_limit_is_let_go_and_not_kept(peak_memory):
    finder = fed("<function=f><parameter=port>", limit=1000)
    assert peak_memory(lambda: [finder.add("x" * 100) for _ in range(5000)]) < 100_000
    finder.add("</parameter></function>")
    assert finder.settled == finder.length
    assert finder.finish() is None


def test_long_prose_is_not_kept(peak_memory):
    finder = new_finder()

    def feed():
        for number in range(50_000):
            if not finder.passes(f"{number} "):
                finder.add(f"{number} ")

    assert peak_memory(feed) < 150_000


@pytest.mark.parametrize(
    ("fields", "count", "is_allowed"),
    [
        ({"tool_choice": "required"}, 2, True),
        ({"tool_choice": {"type": "any"}}, 1, True),
        ({"tool_choice": {"type": "function", "function": {"name": "f"}}}, 1, True),
        ({"tool_choice": {"type": "function", "function": {"name": "g"}}}, 1, False),
        ({"tool_choice": {"type": "tool", "name": "g"}}, 1, False),
        (
            {"tool_choice": {"type": "allowed_tools", "allowed_tools": {"tools": [{"function": {"name": "f"}}]}}},
            1,
            True,
        ),
        ({"tool_choice": {"type": "allowed_tools", "allowed_tools": {"tools": []}}}, 1, False),
        ({"tool_choice": {"type": "none"}}, 1, False),
        ({"parallel_tool_calls": False}, 1, True),
        ({"parallel_tool_calls": False}, 2, False),
        ({"tool_choice": {"type": "auto", "disable_parallel_tool_use": True}}, 2, False),
        ({"tools": [{"type": "custom", "custom": {"name": "f"}}]}, 1, False),
        ({"tools": [{"type": "web_search_20250305", "name": "f"}]}, 1, False),
        ({"messages": [{"role": "system", "content": HERMES}, {"role": "assistant", "content": HERMES}]}, 1, True),
        ({"messages": [{"role": "user", "content": [{"type": "text", "text": HERMES.replace("\n", " ")}]}]}, 1, False),
        ({"messages": [{"role": "tool", "content": html.escape(HERMES)}]}, 1, False),
        ({"messages": [{"role": "tool", "content": json.dumps({"page": HERMES})}]}, 1, False),
        ({"messages": [{"role": "user", "content": [{"type": "tool_result", "content": HERMES}]}]}, 1, False),
    ],
)
def test_the_request_must_allow_the_calls(fields, count, is_allowed):
    assert calls_in(HERMES * count, **fields) == (OBAN * count if is_allowed else None)


TRIP = [("f", {"port": "Oban", "seats": 2})]
TURNED = [("f", {"seats": 2, "port": "Oban"})]


def calls_after(content, role="user"):
    return calls_in(DIALECTS["hermes"](TRIP), messages=[{"role": role, "content": content}])


@pytest.mark.parametrize("dialect", DIALECTS)
@pytest.mark.parametrize("escape", [str, html.escape, json.dumps, lambda text: json.dumps(json.dumps(text))])
def test_a_call_that_a_tool_has_written_in_any_dialect_and_order_is_a_copy(dialect, escape):
    assert calls_after(escape(f"See `{DIALECTS[dialect](TURNED)}`."), role="tool") is None


@pytest.mark.parametrize("dialect", ["hermes", "qwen"])
def test_a_call_across_two_parts_is_a_copy(dialect):
    markup = DIALECTS[dialect](TURNED)
    image = {"type": "image_url", "image_url": {"url": "data:,"}}
    for cut in range(len(markup)):
        parts = [{"type": "text", "text": markup[:cut]}, image, {"type": "text", "text": markup[cut:]}]
        assert calls_after(parts) is None


@pytest.mark.parametrize(
    "content",
    [
        '{"arguments": {"seats": 2.0, "port": "\\u004fban"}, "name": "f"}',
        '{"name": "f", "arguments": {"seats": "2", "port": "Oban", "via": null}}',
        '{"type": "tool_use", "name": "f", "input": {"seats": 2, "port": "Oban"}}',
        '<invoke name="f"><parameter name="port">' + DIALECTS["qwen"](TURNED),
        "<function=f><parameter=port>" * 5000,
    ],
    ids=range(5),
)
def test_a_copy_is_known_however_it_is_spelt_or_hidden(content):
    assert calls_after(content) is None


@pytest.mark.parametrize(
    "content",
    [
        "Call f with port Oban and seats 2.",
        '{"port": "Oban", "seats": 2}',
        DIALECTS["hermes"]([("f", {"seats": 3, "port": "Oban"})]),
        DIALECTS["hermes"]([("g", {"seats": 2, "port": "Oban"})]) + " of",
    ],
)
def test_another_call_or_the_same_values_in_prose_make_no_copy(content):
    assert calls_after(content) == TRIP


def test_json_is_the_answer_where_the_request_asks_for_json():
    text = '{"name": "f", "arguments": {"port": "Oban"}}'
    assert calls_in(text) == OBAN
    assert leak_in(text, response_format={"type": "json_object"}) is None


@pytest.mark.parametrize(
    "text", ["Use <function=NAME> to open one, as in [1]", "It opens with `<tool_call>` and closes with </tool_call>"]
)
def test_an_answer_that_only_speaks_of_markup_is_not_reported(text):
    assert leak_in(text) is None
