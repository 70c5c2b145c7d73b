"""Repair a Messages stream."""

from wholestream._apis.api import Repairer
from wholestream._apis.messages.events import TEXTS, index_of, slots_of
from wholestream._model.edit import Edit, Run
from wholestream._model.json import Json, obj, objects, string


class MessagesRepairer(Repairer):
    """Repairs the text of each block, and sees the reply end."""

    def _repair(self, edit: Edit) -> None:
        event = edit.event
        kind, delta = event.get("type"), obj(event.get("delta"))
        if edit.suspect or self._channels.busy:
            for slot in slots_of(event):
                self._channels.repair(edit, slot)
        elif kind == "content_block_delta":
            texts = [text for key in TEXTS if (text := string(delta.get(key)))]
            edit.run = Run(texts[0]) if len(texts) == 1 else None

        if kind == "content_block_stop":
            self._channels.close(edit, index_of(event))
        elif kind == "message_stop" or (kind == "message_delta" and delta.get("stop_reason")):
            self._channels.close_all(edit)
            self.ended = True

    def _repair_reply(self, edit: Edit, reply: Json) -> None:
        for block in objects(reply.get("content")):
            self._channels.repair_whole(edit, block, "text", "text")
            self._channels.repair_whole(edit, block, "thinking", "reasoning")
