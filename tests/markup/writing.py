"""Write calls in each dialect, as its chat template does."""

import json


def _json(value):
    return json.dumps(value, ensure_ascii=False)


def _raw(value, write=_json):
    return value if isinstance(value, str) else write(value)


def _as_qwen(value):
    return _json(value) if isinstance(value, list | dict) else str(value)


def _each(write, before="", between="", after=""):
    return lambda calls: before + between.join(write(name, arguments) for name, arguments in calls) + after


def _pairs(arguments, form, write=_json):
    return "".join(
        form.format(key=key, value=_raw(value, write), string=_json(isinstance(value, str)))
        for key, value in arguments.items()
    )


def _gemma(value, quote='<|"|>'):
    if isinstance(value, dict):
        return "{" + ",".join(f"{key}:{_gemma(inner, quote)}" for key, inner in value.items()) + "}"
    if isinstance(value, list):
        return "[" + ",".join(_gemma(inner, quote) for inner in value) + "]"
    return quote + value + quote if isinstance(value, str) else "None" if value is None else _json(value)


def _qwen(name, arguments):
    pairs = _pairs(arguments, "<parameter={key}>\n{value}\n</parameter>\n", _as_qwen)
    return f"<tool_call>\n<function={name}>\n{pairs}</function>\n</tool_call>"


def _seed(name, arguments):
    pairs = _pairs(arguments, "<parameter={key}>{value}</parameter>\n", repr)
    return f"<seed:tool_call>\n<function={name}>\n{pairs}</function>\n</seed:tool_call>"


def _invoke(prefix, wrapper, attribute=""):
    pair = f'<{prefix}parameter name="{{key}}"{attribute}>{{value}}</{prefix}parameter>\n'
    return _each(
        lambda name, arguments: f'<{prefix}invoke name="{name}">\n{_pairs(arguments, pair)}</{prefix}invoke>\n',
        before=f"<{wrapper}>\n",
        after=f"</{wrapper}>",
    )


def _glm(space):
    pair = f"<arg_key>{{key}}</arg_key>{space}<arg_value>{{value}}</arg_value>{space}"
    return _each(lambda name, arguments: f"<tool_call>{name}{space}{_pairs(arguments, pair)}</tool_call>")


def _kimi_k3(name, arguments):
    kinds = {str: "string", bool: "boolean", list: "array", dict: "object", type(None): "null"}
    pairs = "".join(
        f'<|open|>argument key="{key}" type="{kinds.get(type(value), "number")}"<|sep|>'
        f"{_raw(value)}<|close|>argument<|sep|>"
        for key, value in arguments.items()
    )
    return f'<|open|>call tool="{name}" index="1"<|sep|>{pairs}<|close|>call<|sep|>'


def _elements(value):
    if isinstance(value, dict):
        members = value.items()
    elif isinstance(value, list):
        members = [("item", inner) for inner in value]
    else:
        return _raw(value)
    return "".join(f"{M3}<{key}>{_elements(inner)}{M3}</{key}>" for key, inner in members)


def _body(form, **around):
    return _each(lambda name, arguments: form.replace("NAME", name).replace("JSON", _json(arguments), 1), **around)


M3 = "]<]minimax[>["
_OBJECT = '{"name": "NAME", "arguments": JSON}'
_DEEPSEEK = {"before": "<｜tool▁calls▁begin｜>", "after": "<｜tool▁calls▁end｜>"}
_DSML = ' string="{string}"'

DIALECTS = {
    "qwen": _each(_qwen, between="\n"),
    "seed": _each(_seed, between="\n"),
    "minimax": _invoke("", "minimax:tool_call"),
    "namespaced": _invoke("ns:", "ns:function_calls"),
    "dsml": _invoke("｜DSML｜", "｜DSML｜tool_calls", _DSML),
    "dsml_4_1": _invoke("｜DSML｜ ", "｜DSML｜ calls", _DSML),
    "dsml_in_ascii": _invoke("|DSML|", "|DSML|function_calls", _DSML),
    "glm_4_5": _glm("\n"),
    "glm_4_7": _glm(""),
    "hermes": _body(f"<tool_call>\n{_OBJECT}\n</tool_call>", between="\n"),
    "kimi": _body(
        "<|tool_call_begin|>functions.NAME:0<|tool_call_argument_begin|>JSON<|tool_call_end|>",
        before="<|tool_calls_section_begin|>",
        after="<|tool_calls_section_end|>",
    ),
    "deepseek_3_1": _body("<｜tool▁call▁begin｜>NAME<｜tool▁sep｜>JSON<｜tool▁call▁end｜>", **_DEEPSEEK),
    "deepseek_3": _body(
        "<｜tool▁call▁begin｜>function<｜tool▁sep｜>NAME\n```json\nJSON\n```<｜tool▁call▁end｜>", **_DEEPSEEK
    ),
    "mistral_nemo": _body(_OBJECT, before="[TOOL_CALLS][", between=", ", after="]"),
    "mistral": _body("[TOOL_CALLS]NAME[ARGS]JSON"),
    "llama": _body('<|python_tag|>{"name": "NAME", "parameters": JSON}', after="<|eom_id|>"),
    "harmony": _body(
        "<|channel|>commentary to=functions.NAME <|constrain|>json<|message|>JSON<|call|>",
        between="<|start|>assistant",
    ),
    "harmony_to_first": _body("<|start|>assistant to=functions.NAME<|channel|>commentary json<|message|>JSON"),
    "gemma": _each(lambda name, arguments: f"<|tool_call>call:{name}{_gemma(arguments)}<tool_call|>"),
    "function_gemma": _each(
        lambda name, arguments: f"<start_function_call>call:{name}{_gemma(arguments, '<escape>')}<end_function_call>"
    ),
    "nemotron": _body(_OBJECT, before="<TOOLCALL>[", between=", ", after="]</TOOLCALL>"),
    "tools": _body(f"<tools>\n{_OBJECT}\n</tools>", between="\n"),
    "cohere": _body(
        '    {"tool_call_id": "0", "tool_name": "NAME", "parameters": JSON}',
        before="<|START_ACTION|>[\n",
        between=",\n",
        after="\n]<|END_ACTION|>",
    ),
    "kimi_k3": _each(
        _kimi_k3,
        before="<|close|>response<|sep|><|open|>tools<|sep|>",
        after="<|close|>tools<|sep|><|close|>message<|sep|>",
    ),
    "minimax_m3": _each(
        lambda name, arguments: f'{M3}<invoke name="{name}">{_elements(arguments)}{M3}</invoke>\n',
        before=f"{M3}<tool_call>\n",
        after=f"{M3}</tool_call>",
    ),
    "bare_list": _body(_OBJECT, before="[", between=", ", after="]"),
}
