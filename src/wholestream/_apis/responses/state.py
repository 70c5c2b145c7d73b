"""The protocol state of a Responses stream. The rules are functions over it, and `repair.py` calls them in order."""

from wholestream._apis.calls import CallIds, Calls
from wholestream._apis.channels import Channels
from wholestream._apis.edit import Edit
from wholestream._apis.responses import helper
from wholestream._apis.responses.events import channel_name
from wholestream._apis.responses.items import Item, Items, StrayNumbers, StreamedText
from wholestream._apis.responses.numbers import Numbers
from wholestream._model.json import Json
from wholestream._model.options import Options
from wholestream._model.request import Request


class State:
    """What the stream has opened and said so far."""

    def __init__(self, options: Options, request: Request) -> None:
        self.items = Items()
        self.numbers = Numbers()
        self.strays = StrayNumbers()
        self.channels = Channels(options, self.numbers.events_for)
        self.fixes_calls = "tool_calls" in options["fix"]
        self._assumes_helper = "chunk_shape" in options["fix"]
        self.call_ids = CallIds()  # of the calls that were added, for that fix
        self.may_be_joined = request.method != "POST"  # a POST starts a response, so it gets all of it
        self.may_reach_helper = bool(request.method)  # bare bytes are a relay's, where no event should wait
        self.provisional: dict[int, Edit] = {}  # by item, each `added` event that waits for the item's real call id
        self.response_id: str | None = None
        self.is_open = False  # `response.created` has gone out
        self.is_joined = False  # the stream starts in the middle, as with `starting_after`, and so lacks nothing
        self.has_ended = False  # its final event has come
        self.reason = ""  # its finish reason
        self.calls = Calls()  # they are gathered when it ends
        self.ids_change = False  # a gateway has given the response or an item a second id

    @property
    def is_for_helper(self) -> bool:
        """Whether the SDK's `.stream()` helper reads the stream. A relay can only be told so."""
        return self._assumes_helper or helper.is_reading()

    def text_of(self, item: Item, stem: str, part: int) -> StreamedText:
        if (stem, part) not in item.texts:
            item.texts[stem, part] = StreamedText(self.channels.keep(channel_name(item.index, stem, part)))
        return item.texts[stem, part]

    def keep_fields(self, edit: Edit, item: Item, fields: Json) -> None:
        """Remember how an item was stated, for as long as the budget lasts."""
        # The first and the final event hold all items, and would be charged once for each.
        size = 0 if "response" in edit.event else edit.size
        item.fields = fields if self.channels.budget.spend(size) else None

    def own_event(self, step: str, fields: Json) -> Json:
        return {"type": f"response.{step}", **self.numbers.as_field(), **fields}
