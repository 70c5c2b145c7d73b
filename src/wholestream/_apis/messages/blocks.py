"""The content blocks of a Messages stream, numbered as the SDK's helper numbers them: by their position."""

from typing import Any

import msgspec

from wholestream._apis.calls import CallRecord
from wholestream._model.json import is_index
from wholestream._model.limits import check_room

TOOL = "tool"  # stands for every type of block but text and thinking


class Block(msgspec.Struct):
    """One block so far."""

    index: int
    family: str  # `text`, `thinking` or `TOOL`: which deltas it takes
    start: int | None  # a hash of its start event, until any other event for it comes
    call: CallRecord | None = None  # if the app must run it
    removed: bool = False  # the server has marked it `incomplete`, which takes it out of the message


class Blocks(msgspec.Struct):
    """Finds the block that an event means, whatever index the server gave it."""

    all: list[Block] = []
    _count: int = 0  # without those that were removed
    _by_sent: dict[tuple[int | None, str | None], Block] = {}  # the latest, by sent index and family

    def add(self, sent: Any, family: str, start: int = 0) -> Block:
        check_room(self.all, "content blocks")
        block = Block(self._count, family, start)
        self.all.append(block)
        self._count += 1
        self._by_sent[None, family] = self._by_sent[None, None] = block
        if is_index(sent):
            self._by_sent[sent, family] = self._by_sent[sent, None] = block
        return block

    def find(self, sent: Any, family: str | None = None) -> Block | None:
        """The latest block with this index and family. Either may be unknown."""
        block = self._by_sent.get((sent if is_index(sent) else None, family))
        return block if block and not block.removed else None

    def remove(self, block: Block) -> None:
        block.removed = True
        self._count -= 1
