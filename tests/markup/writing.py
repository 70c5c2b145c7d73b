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


def _gemma(value):
    if isinstance(value, dict):
        return "{" + ",".join(f"{key}:{_gemma(inner)}" for key, inner in value.items()) + "}"
    if isinstance(value, list):
        return "[" + ",".join(map(_gemma, value)) + "]"
    return f'<|"|>{value}<|"|>' if isinstance(value, str) else "None" if value is None else _json(value)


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


def _body(form, **around):
    return _each(lambda name, arguments: form.replace("NAME", name).replace("JSON", _json(arguments), 1), **around)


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
    "bare_list": _body(_OBJECT, before="[", between=", ", after="]"),
}
