"""The content blocks of a Messages stream, numbered as the SDK's helper numbers them: by their position."""

from typing import Any

import msgspec

from wholestream._apis.calls import CallRecord
from wholestream._model.json import is_index
from wholestream._model.limits import check_room

TOOL = "tool"  # stands for every type of block but text and thinking


class ContentBlock(msgspec.Struct):
    """What the rules know of one block so far."""

    index: int
    family: str  # `text`, `thinking` or `TOOL`: which deltas it takes
    start_hash: int | None  # a hash of its start event, until any other event for it comes
    call: CallRecord | None = None  # if the app must run it
    is_removed: bool = False  # the server has marked it `incomplete`, which takes it out of the message


class BlockTable(msgspec.Struct):
    """Finds the block that an event means, whatever index the server gave it."""

    all: list[ContentBlock] = []
    _count: int = 0  # without those that were removed
    _by_sent: dict[tuple[int | None, str | None], ContentBlock] = {}  # by the server's index and family; `None` is any

    def add(self, sent: Any, family: str, start_hash: int = 0) -> ContentBlock:
        """Begin a block. `sent` is the index that the server gave it, which may be wrong or missing."""
        check_room(self.all, "content blocks")
        block = ContentBlock(self._count, family, start_hash)
        self.all.append(block)
        self._count += 1
        self._by_sent[None, family] = block
        self._by_sent[None, None] = block
        if is_index(sent):
            self._by_sent[sent, family] = block
            self._by_sent[sent, None] = block
        return block

    def find(self, sent: Any, family: str | None = None) -> ContentBlock | None:
        """The latest block with this index and family. Either may be unknown."""
        index = sent if is_index(sent) else None
        block = self._by_sent.get((index, family))
        if block is None or block.is_removed:
            return None
        return block

    def remove(self, block: ContentBlock) -> None:
        block.is_removed = True
        self._count -= 1
