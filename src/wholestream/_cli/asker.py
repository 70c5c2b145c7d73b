"""Find the parameters that a model accepts. OpenAI's reasoning models refuse `max_tokens` and `temperature=0`."""

from typing import Any

from wholestream._cli.endpoint import BadRequest, Endpoint

ENOUGH_TOKENS = 200
_ROOM_TO_REASON = 2000  # tokens


class Asker:
    """Asks an endpoint for both forms of a reply, and leaves out the parameters that the model has refused."""

    def __init__(self, endpoint: Endpoint, model: str) -> None:
        self._endpoint = endpoint
        self._model = model
        self._takes_max_tokens = True
        self.is_greedy = True  # the model takes `temperature=0`

    def request(self, prompt: str, max_tokens: int) -> dict[str, Any]:
        request: dict[str, Any] = {"model": self._model, "messages": [{"role": "user", "content": prompt}]}
        if self.is_greedy:
            request["temperature"] = 0
        if self._takes_max_tokens:
            request["max_tokens"] = max_tokens
        elif max_tokens < ENOUGH_TOKENS:  # this limit is meant to cut the reply
            request["max_completion_tokens"] = max_tokens
        else:
            request["max_completion_tokens"] = max_tokens + _ROOM_TO_REASON
        return request

    def ask(self, prompt: str, max_tokens: int) -> tuple[bytes, bytes] | None:
        """The streamed and the unstreamed body, or `None` if the model cannot work with so few tokens."""
        while True:
            request = self.request(prompt, max_tokens)
            try:
                streamed = self._endpoint.ask(request | {"stream": True})
                unstreamed = self._endpoint.ask(request | {"stream": False})
                return streamed, unstreamed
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
