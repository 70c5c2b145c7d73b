"""Send a boto3 request as botocore does, as often as `resume` asks."""

import copy
from collections.abc import Callable
from importlib import import_module
from io import BytesIO
from typing import Any, NamedTuple

from wholestream._client.connection import connection_of_urllib3
from wholestream._client.executor import Executor, Sender, Source
from wholestream._delivery.commands import Head, Overdue, Send
from wholestream._engine.drops import is_network_fault
from wholestream._resume.opener import NoReply, Opener

SERVICE = "bedrock-runtime"
INVOKE = "InvokeModel"  # it is not streamed, but botocore gives the app its body as a file
_GIVEN_UP = "wholestream_has_given_up"  # a key in a call's context


class Network(NamedTuple):
    """The parts of a client that send."""

    events: Any
    endpoint: Any
    send: Callable[[Any], Any]  # the endpoint's method, as it was before we patched it
    read_timeout: float | None


class Unsigned(NamedTuple):
    """A request as it was before it was signed."""

    request: Any
    headers: dict[str, str]  # a copy, since the signer adds to the request's own
    operation: str

    @property
    def is_streamed(self) -> bool:
        return self.operation.endswith("Stream")


class BotoResender:
    """Sends one request of the app's."""

    def __init__(self, network: Network, unsigned: Unsigned) -> None:
        self._network = network
        self._unsigned = unsigned

    def open(self, opener: Opener, signed: Any) -> Any:
        """Make the opener's attempts, and return botocore's response. `signed` serves for the first one."""
        responses: list[Any] = []
        is_first = True

        def send(command: Send) -> Source:
            nonlocal is_first
            is_signed = is_first and command.target is None
            is_first = False
            responses.append(self._send_within(signed, command) if is_signed else self._sign_and_send(command))
            return self._source_of(responses[-1])

        no_reply = Executor(None, Sender(opener.request, send)).run(opener.run())
        if no_reply is None:
            return responses[-1]
        self._unsigned.request.context[_GIVEN_UP] = no_reply.is_final
        return _in_place_of_a_reply(no_reply, signed.url)

    def send(self, command: Send) -> Source:
        return self._source_of(self._sign_and_send(command))

    def _sign_and_send(self, command: Send) -> Any:
        """botocore signs in one event, and a handler of another may answer in the network's place.

        AWS refuses a signature after about five minutes, which a long reply outlives.
        """
        events = self._network.events
        operation = self._unsigned.operation
        request = copy.copy(self._unsigned.request)
        request.headers = type(request.headers).from_dict(self._unsigned.headers)
        if command.target:
            request.url = command.target.url
        created = f"request-created.{SERVICE}.{operation}"
        events.emit(created, request=request, operation_name=operation, wholestream_resends=True)
        prepared = self._network.endpoint.prepare_request(request)
        for _, answer in events.emit(f"before-send.{SERVICE}.{operation}", request=prepared):
            if answer:
                return answer
        return self._send_within(prepared, command)

    def _send_within(self, prepared: Any, command: Send) -> Any:
        """An older botocore ignores `read_timeout`, and waits for the head as long as its client says."""
        own = self._network.read_timeout
        if command.patience and (own is None or command.patience < own):
            prepared.context = {**getattr(prepared, "context", {}), "read_timeout": command.patience}
        prepared.stream_output = self._unsigned.is_streamed  # so that a cut in `INVOKE`'s body fails this attempt
        try:
            return self._network.send(prepared)
        except import_module("botocore.exceptions").HTTPClientError as error:
            if inner := _the_apps_inside(error):
                raise inner from None
            raise

    def _source_of(self, response: Any) -> Source:
        head = Head(response.status_code, response.headers)
        if not self._unsigned.is_streamed:  # botocore has read it
            response.raw = BytesIO(response.content)  # for `INVOKE`'s file
            return Source([response.content], None, None, head)
        connection = connection_of_urllib3(response.raw, self._network.read_timeout)
        return Source(response.raw.stream(), response.raw, connection, head)


def _the_apps_inside(error: Any) -> Exception | None:
    """botocore wraps any exception that it does not know, even one from the app's signal handler."""
    inner = error.kwargs.get("error")
    if not isinstance(inner, Exception) or is_network_fault(inner):
        return None
    return None if type(inner).__module__.startswith(("urllib3.", "http.", "botocore.")) else inner


def forbid_retry(request_dict: dict[str, Any], **_: Any) -> bool | None:
    """botocore's own retries must not multiply ours. It obeys the first answer that is not `None`."""
    return False if request_dict["context"].get(_GIVEN_UP) else None


def _in_place_of_a_reply(no_reply: NoReply, url: str) -> Any:
    """What botocore would have got from that attempt, so that it raises its own class."""
    answer = no_reply.refused.answer
    if isinstance(answer, Overdue):
        raise import_module("botocore.exceptions").ReadTimeoutError(endpoint_url=url)
    if isinstance(answer, Exception):
        raise answer
    refusal = import_module("botocore.awsrequest").AWSResponse(url, answer.status, answer.headers, None)
    refusal._content = no_reply.refused.body
    return refusal
