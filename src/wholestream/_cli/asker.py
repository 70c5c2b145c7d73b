"""Find the parameters that a model accepts. OpenAI's reasoning models refuse `max_tokens` and `temperature=0`."""

from typing import Any

from wholestream._cli.endpoint import BadRequest, Endpoint

ENOUGH_TOKENS = 200
_ROOM_TO_REASON = 2000  # tokens


class Asker:
    """Asks an endpoint, and remembers what it has refused."""

    def __init__(self, endpoint: Endpoint, model: str) -> None:
        self._endpoint = endpoint
        self._model = model
        self._takes_max_tokens = True
        self.is_greedy = True  # it takes `temperature=0`

    def request(self, prompt: str, max_tokens: int) -> dict[str, Any]:
        request = {"model": self._model, "messages": [{"role": "user", "content": prompt}]}
        room = _ROOM_TO_REASON if max_tokens >= ENOUGH_TOKENS else 0
        limit = {"max_tokens": max_tokens} if self._takes_max_tokens else {"max_completion_tokens": max_tokens + room}
        return request | ({"temperature": 0} if self.is_greedy else {}) | limit

    def ask(self, prompt: str, max_tokens: int) -> tuple[bytes, bytes] | None:
        """The streamed and the unstreamed body, or `None` if the model cannot work with so few tokens."""
        while True:
            request = self.request(prompt, max_tokens)
            try:
                return self._endpoint.ask(request | {"stream": True}), self._endpoint.ask(request | {"stream": False})
            except BadRequest as refusal:
                said = str(refusal)
                if self.is_greedy and "temperature" in said:
                    self.is_greedy = False
                elif max_tokens < ENOUGH_TOKENS and "token" in said:
                    return None
                elif self._takes_max_tokens and "max_tokens" in said:
                    self._takes_max_tokens = False
                else:
                    raise
