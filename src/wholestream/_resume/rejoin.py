"""Follow a background response, so that its stream can be joined again where it was cut."""

from wholestream._apis.api import Api
from wholestream._model import payload
from wholestream._model.frame import Frame
from wholestream._wires.sse.framer import Framer
from wholestream._wires.wire import TooLarge


class Rejoin:
    """Knows the response's id and the number of the last event that went out."""

    def __init__(self, api: Api, limit: int) -> None:
        self._api = api
        self._limit = limit
        self._id: str | None = None
        self._number: int | None = None
        self._output = Framer.for_repaired(limit)
        self._input: Framer | None = None  # frames a joined stream
        self._joined_after = -1

    @property
    def point(self) -> tuple[str, int] | None:
        return (self._id, self._number) if self._id and self._number is not None else None

    def follow(self, repaired: bytes) -> None:
        for frame in self._output.feed(repaired):
            response_id, number = self._point_of(frame)
            self._id = self._id or response_id
            self._number = self._number if number is None else number

    def start(self) -> None:
        self._input, self._joined_after = Framer(self._limit), self._number or 0

    def without_repeats(self, chunk: bytes) -> bytes:
        """A server may ignore `starting_after`, and send events that the app already has."""
        if not self._input:
            return chunk
        new = []
        try:
            for frame in self._input.feed(chunk):
                number = self._point_of(frame)[1]
                if number is None or number > self._joined_after:
                    new.append(frame.raw)
        except TooLarge:  # the engine will say so
            new += [frame.raw for frame in self._input.finish()]
            self._input = None
        return b"".join(new)

    def _point_of(self, frame: Frame) -> tuple[str | None, int | None]:
        return self._api.resuming.rejoin_point(payload.first_object(frame.data))
