"""Split a leading `<think>…</think>` from the answer, however the tags are cut."""

OPEN, CLOSE = "<think>", "</think>"


class ThinkTags:
    """Follows whether one choice's text is inside the think block."""

    def __init__(self, *, implicit: bool = False) -> None:
        """With `implicit`, the text starts inside the block, whether or not it repeats the opening tag."""
        self._implicit = implicit
        self._awaited: str | None = OPEN  # None once the answer has begun
        self._held = ""  # what may be the start of that tag

    def push(self, text: str, *, last: bool) -> list[tuple[bool, str]]:
        """Pieces of the text, each with whether it is reasoning."""
        text, self._held = self._held + text, ""
        pieces = []
        if self._awaited == OPEN:
            start = text.lstrip()
            pieces.append((self._implicit, text.removesuffix(start)))
            if start.startswith(OPEN):
                self._awaited, text = CLOSE, start.removeprefix(OPEN)
            elif OPEN.startswith(start) and not last:
                self._held, text = start, ""
            else:
                self._awaited, text = CLOSE if self._implicit else None, start
        if self._awaited == CLOSE:
            thought, closed, text = text.partition(CLOSE)
            if closed:
                self._awaited = None
            elif not last and CLOSE.startswith(suffix := "<" + thought.rpartition("<")[2]) and "<" in thought:
                self._held = suffix
            pieces.append((True, thought.removesuffix(self._held)))
        return [*pieces, (False, text)]
