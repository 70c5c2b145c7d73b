"""Follow whether a text in Markdown is quoting something. In doubt it is, since a quoted call must not be run."""

import re
from collections import Counter

from wholestream._markup import quotation_marks

_MARK = re.compile(
    rf"(?=[\n`~<\-{quotation_marks.MARKS}])"  # one test passes over most characters
    r"(?:\n(?P<indent>[ \t]*)(?P<quotation>(?:[-*+] +|\d{1,3}\. +)?>)?"
    r"|(?P<run>`+|~{3,})"
    r"|(?P<comment><!--|-->)"
    rf"|(?!(?<=\w)['’][a-zA-ZÀ-ɏ])[{quotation_marks.MARKS}])"  # inside a word, those two are apostrophes
)
_END_OF_LINE = re.compile(r"[ \t\r]*(?:\n|\Z)")
_PARTS_OF_MARKS = "`~> \t\r\n-*+.0123456789<!" + quotation_marks.MARKS
_LONGEST_MARK = 4096  # characters
_FENCE = 3  # so many backticks or tildes
_INDENT = 4  # columns


def is_indented(white_space: str) -> bool:
    """Whether the text after this white space is an indented block of code."""
    _, _, indent = white_space.rpartition("\n")
    return len(indent.expandtabs(_INDENT)) >= _INDENT


class Quoting:
    """Follows a text's code fences, inline code, indented code, block quotations, quotation marks and comments."""

    def __init__(self) -> None:
        self._unread = "\n"  # a mark that more text may lengthen
        self._code = ""  # the backticks or tildes that opened the code that we are in
        self._code_began_on_this_line = False
        self._in_quotation = False
        self._is_indented = False
        self._open_marks: Counter[str] = Counter()  # quotation marks
        self._in_comment = False  # of HTML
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
        """Whether what comes next is quoted. Ask only if it begins with no mark, since a run of marks ends here."""
        if self.is_in_code():
            return True
        return self._in_quotation or self._in_comment or any(self._open_marks.values())

    def is_in_code(self) -> bool:
        """Whether what comes next is code, or inside the tags given to `note_tag`. Ask only as for `is_open`."""
        self._read(self._unread)
        self._unread = ""
        return bool(self._code or self._open_tags or self._is_indented)

    def note_tag(self, *, closes: bool) -> None:
        """Count an HTML tag that opens or closes code or a quotation."""
        if self._code:
            return
        if not closes:
            self._open_tags += 1
        elif self._open_tags:
            self._open_tags -= 1

    def _read(self, text: str) -> None:
        text = self._last + text  # whether a quotation mark opens depends on the character before it
        self._last = text[-1]
        for mark in _MARK.finditer(text, 1):
            if mark["run"]:
                ends_line = _END_OF_LINE.match(text, mark.end()) is not None
                self._take_run(mark["run"], ends_line=ends_line)
            elif mark["indent"] is not None:
                is_blank = not mark["quotation"] and text.startswith(("\n", "\r\n"), mark.end())
                self._begin_line(mark, is_blank=is_blank)
            elif self._code:
                continue
            elif mark["comment"]:
                self._in_comment = mark["comment"] == "<!--"
            else:
                self._take_quotation_mark(mark[0], text[mark.start() - 1], text[mark.end() : mark.end() + 1])

    def _take_run(self, run: str, *, ends_line: bool) -> None:
        """Take a run of backticks or tildes, which opens code or may close it."""
        if not self._code:
            self._code = run
            self._code_began_on_this_line = True
        elif self._closes_code(run, ends_line=ends_line):
            self._code = ""

    def _closes_code(self, run: str, *, ends_line: bool) -> bool:
        if len(self._code) < _FENCE:
            return run == self._code
        if not run.startswith(self._code):
            return False
        return ends_line or self._code_began_on_this_line

    def _take_quotation_mark(self, mark: str, before: str, after: str) -> None:
        opens = quotation_marks.opens(mark, before, after)
        # A straight mark at the start of a word begins an inner quotation, and does not end a curly one.
        is_inner = opens and mark in "\"'"
        for opener in mark if is_inner else quotation_marks.closed_by(mark):
            if self._open_marks.get(opener):
                self._open_marks[opener] -= 1
                return
        if opens:
            self._open_marks[mark] += 1

    def _begin_line(self, mark: re.Match[str], *, is_blank: bool) -> None:
        self._code_began_on_this_line = False
        self._is_indented = is_indented(mark["indent"])
        if is_blank:
            self._end_paragraph()
        elif mark["quotation"] and not self._code:
            self._in_quotation = True

    def _end_paragraph(self) -> None:
        """Inline code and a quotation go no further than their paragraph. A fence and a comment do."""
        self._in_quotation = False
        self._open_marks.clear()
        if len(self._code) < _FENCE:
            self._code = ""
