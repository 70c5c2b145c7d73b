"""Tell whether a declared tool's name stands where markup puts it, in any dialect, known or not, whole or broken.

This finds far more than the parsers can read, so it is only ever a reason to report or reject a reply. It looks for
markers, which are a model's own tokens and tags, outside code. What else it asks for depends on the marker:

    one that speaks of a call     the name is next to it, or inside it    <tool_use>pay</tool_use>
    any other token, or <tool>    arguments follow the name as well       <|assistant|>pay(amount=15)

Every pattern is bounded, and a marker is judged only when all that it can reach has come. So the work is linear, and
where the text is cut makes no difference.
"""

import re

from wholestream._markup.offer import Offer
from wholestream._markup.quoting import Quoting

_REACH = 1024  # characters; no pattern looks further from the start of a marker
_BATCH = 16_384  # characters that are read together; most replies are shorter, and are read once, at their end
_OPENING = 256  # characters in which a reply that is only markup has named its tool

_SPACE = r"\s{0,32}+"
_NAME = r"(?P<name>[\w.\-]{1,128}+)"
_QUOTE = r"""\\?["']"""
_NAME_KEY = r"(?:name|tool|function|tool_name|function_name|recipient_name|action)"
_CALL_TAG = (
    r"(?i:(?:[a-z]{1,16}[_:]){0,2}"
    r"(?:(?:tool|function|func)(?:[_-]?(?:call|use|request|invocation)|_(?:name|code|response|result))s?"
    r"|use_(?:mcp_)?tool|invoke)"
    r"(?:_[a-z]{1,16}){0,2})"
)
_MARKER = re.compile(
    rf"""(?=[<\[◁✿"']|to=|fu|ca)  # one test passes over most characters
    (?:(?P<token></?[|｜‖]{{1,2}}\w[^<>\n]{{0,200}}+>|<\w{{1,32}}\|>|◁\w{{1,32}}▷|✿\w{{1,32}}✿)
    |(?P<call_tag></?{_CALL_TAG}(?![\w-])[^<>\n]{{0,200}}+>?|\[/?(?!invoke){_CALL_TAG}(?:[:=][^\[\]\n]{{0,200}}+)?\])
    |(?P<plain_tag></?(?:tools?|functions?|call)(?![\w-])[^<>\n]{{0,200}}+>?)
    |(?P<arguments><arg_key>|<parameter=|\[ARGS\])
    |(?P<code_tag></?(?:pre|code)[ >])
    |(?P<think></?(?:\w{{1,8}}:)?think>)
    |(?P<key>["']{_NAME_KEY}{_QUOTE}{_SPACE}:{_SPACE}{_QUOTE}|<name>{_SPACE})
    |(?P<bare>to=functions\.|functions\.(?=[\w.\-]{{1,128}}:\d)|call:(?=[\w.\-]{{1,128}}\{{)))""",
    re.VERBOSE,
)
# Any marker has one of these. They are much faster to look for.
_SIGNS = ("<", "[", "functions.", "call:", "◁", "✿")

# What a marker says.
_CALL_WORD = re.compile(r"tool|function|call|action|invoke|recipient|plugin|python", re.IGNORECASE)
_CLOSES = re.compile(r"^./|^<\w+\|>|(?<![a-z])(?:end|suffix)(?![a-z])", re.IGNORECASE)
_BEGINS_ARGUMENTS = re.compile(r"argument_begin|tool▁sep")
_NAME_IN_MARKER = re.compile(rf"(?:^.\w+{_SPACE}[=: ]|\s{_NAME_KEY}{_SPACE}=){_SPACE}(?:{_QUOTE})?{_NAME}(?!=)")

# What stands around a marker.
_NAME_HERE = re.compile(_NAME)
_NAME_BEFORE = re.compile(rf"(?<![\w.\-]){_NAME}(?::\d{{1,9}})?>?{_SPACE}\Z")
_NAME_AFTER = re.compile(
    rf"""(?:{_SPACE}```\w{{0,16}})?[\s:\[{{("']{{0,64}}+
    (?:(?P<address>(?:call\ tool|(?:assistant|commentary|analysis)\ to)="?)
      |(?:call|{_NAME_KEY})(?:{_QUOTE})?{_SPACE}[:=]{_SPACE}(?:{_QUOTE})?|<name>{_SPACE}|print\()?
    {_NAME}""",
    re.VERBOSE,
)
_NOT_PROSE = re.compile(r"""[ \t]{0,32}+(?:[\\"'(){}<>\[\]:\r\n]|\w{1,64}=|\Z)""")
_ARGUMENTS = re.compile(
    rf"""\((?:\)|\{{|{_SPACE}\w{{1,64}}\ ?=)
    |(?:{_QUOTE}:?|</\w{{1,16}}>)?{_SPACE}(?:\{{|<(?:param|arg))
    |{_QUOTE},{_SPACE}{_QUOTE}(?:arguments|parameters|args|input){_QUOTE}""",
    re.VERBOSE,
)
_BODY = re.compile(rf"{_SPACE}(?:[\[{{<]|```)")
_JSON_BODY = re.compile(rf"{_SPACE}\[?{_SPACE}\{{")
_END_OF_JSON = re.compile(rf"[}}\]]{_SPACE}\Z")
_UNFINISHED_MARKER = re.compile(r"(?:[<\[◁✿][^\s>\]▷]{0,64}|\])\Z")
# Once a server has removed Harmony's tokens, the next word sticks to the name.
_STUCK_WORD = re.compile(r"(?:commentary|analysis)?(?:json)?\Z")


class NameWatch:
    """Takes the pieces of one text, and says at the end whether markup in it has named a declared tool."""

    def __init__(self, offer: Offer) -> None:
        self._offer = offer
        self._text = ""  # what has not been searched, and some of what came before it
        self._searched = 0  # where in `_text` the search goes on
        self._quoting = Quoting()
        self._quoted = 0  # how much of `_text` that has been given

        self._is_found = False
        self._is_inside = False  # a marker of a call has opened a body, and none has closed it
        self._has_loose_name = False  # JSON has named a tool, with no marker before it
        self._is_thinking = False  # after `<think>`
        self._has_only_a_draft = False  # it was found before `</think>`, and no answer has followed

    def add(self, text: str) -> None:
        self._text += text
        if len(self._text) < _BATCH:
            return
        self._search(len(self._text) - _REACH)
        self._give_to_quoting(self._searched)
        forgotten = self._searched - _REACH
        self._text = self._text[forgotten:]
        self._searched = _REACH
        self._quoted = _REACH

    def finish(self) -> bool:
        if self._is_inside or self._has_only_a_draft or any(sign in self._text for sign in _SIGNS):
            self._search(len(self._text))
        return self._is_found or self._has_only_a_draft

    def _search(self, end: int) -> None:
        """Judge the markers that begin before this place."""
        for marker in _MARKER.finditer(self._text, self._searched):
            if marker.start() >= end:
                break
            self._pass_to(marker.end())
            self._take(marker)
        self._pass_to(end)

    def _pass_to(self, end: int) -> None:
        if self._has_only_a_draft and self._text[self._searched : end].strip():
            self._has_only_a_draft = False
        self._searched = max(self._searched, end)

    def _give_to_quoting(self, end: int) -> None:
        self._quoting.add(self._text[self._quoted : end])
        self._quoted = end

    def _is_in_code(self, marker: re.Match[str]) -> bool:
        self._give_to_quoting(marker.start())
        # A call's own body may be indented, or in a fence.
        return self._quoting.is_in_code() and not self._is_inside

    def _take(self, marker: re.Match[str]) -> None:
        is_in_code = self._is_in_code(marker)
        if marker["think"]:
            self._take_think(marker, is_in_code=is_in_code)
        elif marker["code_tag"]:
            self._quoting.note_tag(closes=marker[0].startswith("</"))
        elif not is_in_code and self._names_tool(marker):
            self._is_found = True

    def _take_think(self, marker: re.Match[str], *, is_in_code: bool) -> None:
        """What the model drafts in its reasoning does not count, if an answer follows."""
        if not marker[0].startswith("</"):
            self._is_thinking = self._is_thinking or not is_in_code
        elif self._is_thinking or not is_in_code:
            self._has_only_a_draft = self._is_found
            self._is_found = False
            self._is_inside = False
            self._has_loose_name = False
            self._is_thinking = False
            self._quoting = Quoting()

    def _names_tool(self, marker: re.Match[str]) -> bool:
        if marker["arguments"]:
            return self._follows_name(marker)
        if marker["bare"]:
            return self._is_declared(_NAME_HERE.match(self._text, marker.end()), may_be_stuck=True)
        if marker["key"]:
            is_declared = self._is_declared(_NAME_HERE.match(self._text, marker.end()))
            self._has_loose_name |= is_declared
            return is_declared and self._is_inside

        is_of_call = _speaks_of_call(marker)
        if not _CLOSES.search(marker[0]):
            return self._opener_names_tool(marker, is_of_call=is_of_call)
        if is_of_call or marker["plain_tag"]:
            self._is_inside = False
        # The call has lost its opener.
        return is_of_call and self._has_loose_name and self._ends_before(marker, _END_OF_JSON) is not None

    def _opener_names_tool(self, marker: re.Match[str], *, is_of_call: bool) -> bool:
        if is_of_call and _BODY.match(self._text, marker.end()):
            self._is_inside = True
        if marker["plain_tag"] and _JSON_BODY.match(self._text, marker.end()):
            self._is_inside = True

        if any(map(self._is_declared, _NAME_IN_MARKER.finditer(marker[0]))):
            return True
        if _BEGINS_ARGUMENTS.search(marker[0]) and self._follows_name(marker):
            return True
        name = _NAME_AFTER.match(self._text, marker.end())
        if name is None or not self._is_declared(name):
            return False
        if name["address"] or _ARGUMENTS.match(self._text, name.end()):
            return True
        return is_of_call and _NOT_PROSE.match(self._text, name.end()) is not None

    def _follows_name(self, marker: re.Match[str]) -> bool:
        return self._is_declared(self._ends_before(marker, _NAME_BEFORE))

    def _ends_before(self, marker: re.Match[str], pattern: re.Pattern[str]) -> re.Match[str] | None:
        return pattern.search(self._text, max(marker.start() - _OPENING, 0), marker.start())

    def _is_declared(self, found: re.Match[str] | None, *, may_be_stuck: bool = False) -> bool:
        if found is None:
            return False
        name = found["name"].rstrip(".")
        _, _, without_namespace = name.partition(".")  # such as `functions.` or `default_api.`
        if self._offer.declares(name) or self._offer.declares(without_namespace):
            return True
        return may_be_stuck and self._offer.declares(_STUCK_WORD.sub("", name))


class Opening:
    """Follows the start of a text, and says whether the text may be only markup, so that all of it should wait."""

    def __init__(self, offer: Offer) -> None:
        self.waits = True
        self._offer = offer
        self._text = ""

    def add(self, text: str) -> None:
        if len(self._text) >= _OPENING:
            return
        self._text = (self._text + text).lstrip()[:_OPENING]
        marker = _MARKER.match(self._text)
        if marker is None:
            self.waits = "to=functions.".startswith(self._text) or bool(_UNFINISHED_MARKER.match(self._text))
        elif not (marker["bare"] or marker["plain_tag"] or _speaks_of_call(marker)):
            self.waits = False
        elif len(self._text) == _OPENING:
            watch = NameWatch(self._offer)
            watch.add(self._text)
            self.waits = watch.finish()


def _speaks_of_call(marker: re.Match[str]) -> bool:
    if marker["token"]:
        return _CALL_WORD.search(marker[0]) is not None
    return marker["call_tag"] is not None
