"""Supply the `message_start` that a stream lacks, unless the real one is only late.

The SDK's helper raises "Unexpected event order" if any other event is first (case `protocol/messages-no-start`). But
it takes the id and the model from the first `message_start` alone, and ours has neither. So ours is held back for as
long as that costs nothing: while the events say nothing, as the start of an empty text block does.

    The server sends                    What goes out
    text                                our start, text
    an empty block, text                our start, the block, text
    an empty block, its start, text     its start, the block, text

Rules cannot hold events. They ask the engine to, with two fields of an event's `Edit`:

- `waits` holds the event, and leaves its edit open to change. The engine clears it when the event goes out, which may
  be before we ask for that, since only so many events can wait.
- `too_early` holds the event until the reply has opened, and puts it after the event that opens it.
"""

from wholestream._apis.edit import Edit
from wholestream._model.json import Json, obj


class StandInStart:
    """A `message_start` of ours. It travels in the edit of the stream's first event, its *carrier*."""

    def __init__(self, carrier: Edit) -> None:
        usage = {"input_tokens": 0, "output_tokens": 0}
        message = {"id": "", "type": "message", "role": "assistant", "model": "", "content": [], "usage": usage}
        carrier.insert({"type": "message_start", "message": message})
        carrier.waits = _says_nothing(carrier.event)
        self._carrier = carrier

    @property
    def is_held(self) -> bool:
        """Whether the stand-in has not gone out yet, and so can still be withdrawn."""
        return self._carrier.waits

    def hold_behind(self, edit: Edit) -> None:
        """Hold a later event too, if it says nothing. Any other event takes the stand-in out with it."""
        edit.too_early = self.is_held and _says_nothing(edit.event)

    def withdraw(self) -> None:
        """The real start has come in time. Ours never goes out, and the carrier's own event follows the real one."""
        del self._carrier.before[0]  # ours was inserted before any other rule saw the carrier
        self._carrier.too_early = True


def _says_nothing(event: Json) -> bool:
    """Whether an app would lose nothing by getting this event later."""
    if event["type"] == "content_block_stop":
        return True
    if event["type"] != "content_block_start":
        return False
    block = obj(event.get("content_block"))
    has_text = block.get("text") or block.get("thinking")
    return block.get("type") in ("text", "thinking") and not has_text
