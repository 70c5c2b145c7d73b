"""Follow whether a text in Markdown is quoting something. In doubt it is, since a quoted call must not be run."""

import re

_MARK = re.compile(
    r"\n(?P<indent>[ \t]*)(?P<quotation>(?:[-*+] +|\d{1,3}\. +)?>)?"
    r"|(?P<run>`+|~{3,})"
    r'|(?P<opens>“|(?<![\w.,!?])")|["”]'  # after a digit, it may well mean inches
)
_END_OF_LINE = re.compile(r"[ \t\r]*(?:\n|\Z)")
_PARTS_OF_MARKS = "`~> \t\r\n-*+.0123456789"
_LONGEST_MARK = 4096  # characters
_FENCE = 3  # so many backticks or tildes


def is_indented(white_space: str) -> bool:
    """Whether what follows it is a block of code."""
    return len(white_space.rpartition("\n")[2].expandtabs(4)) >= 4


class Quoting:
    """Knows of code fences, inline code, indented code, block quotations and quotation marks."""

    def __init__(self) -> None:
        self._unread = "\n"  # a mark that more text may lengthen
        self._code = ""  # the run that opened it
        self._code_began_on_this_line = False
        self._in_quotation = False
        self._is_indented = False
        self._in_quotation_marks = False
        self._open_tags = 0  # of HTML
        self._last = " "  # the character before what is unread

    def add(self, text: str) -> None:
        text = self._unread + text
        end = len(text.rstrip(_PARTS_OF_MARKS))
        if len(text) - end > _LONGEST_MARK:
            end = len(text)
        self._read(text[:end])
        self._unread = text[end:]

    def is_open(self) -> bool:
        """Whether what comes next is quoted. That must begin with no mark."""
        self._read(self._unread)
        self._unread = ""
        is_code = bool(self._code or self._open_tags) or self._is_indented
        return is_code or self._in_quotation or self._in_quotation_marks

    def note_tag(self, *, closes: bool) -> None:
        """One of HTML's for code or a quotation."""
        if not self._code:
            self._open_tags = max(self._open_tags + (-1 if closes else 1), 0)

    def _read(self, text: str) -> None:
        text = self._last + text
        self._last = text[-1]
        for mark in _MARK.finditer(text, 1):
            if mark["run"]:
                self._take_run(mark["run"], ends_line=bool(_END_OF_LINE.match(text, mark.end())))
            elif mark["indent"] is not None:
                self._begin_line(mark, is_blank=not mark["quotation"] and text.startswith(("\n", "\r\n"), mark.end()))
            elif not self._code:
                self._in_quotation_marks = bool(mark["opens"]) and not self._in_quotation_marks

    def _take_run(self, run: str, *, ends_line: bool) -> None:
        if not self._code:
            self._code, self._code_began_on_this_line = run, True
        elif len(self._code) < _FENCE:
            self._code = "" if run == self._code else self._code
        elif run.startswith(self._code) and (ends_line or self._code_began_on_this_line):
            self._code = ""

    def _begin_line(self, mark: re.Match[str], *, is_blank: bool) -> None:
        """Inline code and a quotation go on to the end of their paragraph."""
        self._code_began_on_this_line = False
        self._is_indented = is_indented(mark["indent"])
        if is_blank:
            self._in_quotation = self._in_quotation_marks = False
            self._code = self._code if len(self._code) >= _FENCE else ""
        elif mark["quotation"] and not self._code:
            self._in_quotation = True
