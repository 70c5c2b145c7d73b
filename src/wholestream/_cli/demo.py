"""`wholestream demo`: read a faulty local server with the stock SDK and with a wrapped one."""

from argparse import Namespace
from collections import Counter
from collections.abc import Callable
from typing import TYPE_CHECKING, Any, NamedTuple, cast

from wholestream._cli.output import CommandError, shown
from wholestream._client.wrap import wrap
from wholestream._model.options import Options
from wholestream._model.repairs import Repair
from wholestream._testing.fake import FakeStream
from wholestream._testing.server import FakeServer
from wholestream._text.printable import quote

if TYPE_CHECKING:
    from openai import OpenAI

_TOOLS: Any = [{"type": "function", "function": {"name": "find_ferry", "parameters": {"type": "object"}}}]


def _read_in_loop(client: "OpenAI") -> str:
    """Read a reply with the loop that every app has, and describe what came of it."""
    text = ""
    calls = ""
    try:
        with client.chat.completions.create(model="m", messages=[], tools=_TOOLS, temperature=0, stream=True) as stream:
            for chunk in stream:
                delta = chunk.choices[0].delta
                if delta.content:
                    text += delta.content
                if delta.tool_calls:
                    calls += _describe_calls(delta.tool_calls)
        text.encode()  # as the next request would
    except Exception as error:
        first_sentence, _, _ = str(error).partition(". ")
        return f"{shown(text)}, then {type(error).__name__}: {quote(first_sentence, 200)}"
    return shown(text) + calls


def _describe_calls(pieces: list[Any]) -> str:
    """What one chunk's pieces of tool calls add to the description of a reply."""
    description = ""
    for piece in pieces:
        if not piece.function:
            continue
        if piece.function.name:
            description += f", and a call of {piece.function.name} with "
        if piece.function.arguments:
            description += piece.function.arguments
    return description


def _read_with_helper(client: "OpenAI") -> str:
    """Read a reply with the SDK's `.stream()` helper, and describe what came of it."""
    chat: Any = client.chat
    if not hasattr(chat.completions, "stream"):  # openai 1 has it only in beta
        chat = cast(Any, client.beta).chat
    with chat.completions.stream(model="m", messages=[]) as stream:
        message = stream.get_final_completion().choices[0].message
    return f"{shown(message.content)}, with the role {shown(message.role)}"


class _Scene(NamedTuple):
    """A faulty reply, and how it is read."""

    title: str
    reply: FakeStream
    options: Options | None = None
    read: Callable[["OpenAI"], str] = _read_in_loop
    has_spare: bool = False  # another server, which is healthy, is the fallback


_WHOLE = FakeStream("The dose is 15 mg a day.")
_SCENES = [
    _Scene("A healthy reply, cut inside characters between reads", FakeStream("héllo 😀", faults=["split_reads"])),
    _Scene("A character's bytes are spread over events", FakeStream("héllo 😀", faults=["split_bytes"])),
    _Scene("An emoji's UTF-16 halves are in two events", FakeStream("héllo 😀", faults=["split_surrogates"])),
    _Scene("One byte is invalid", FakeStream("Hi  there!", faults=["invalid_bytes"])),
    _Scene("The gateway sends heartbeats", FakeStream("still here", faults=["heartbeats"])),
    _Scene("The reply is cut off", FakeStream("The safe dose is 1", faults=["cut"])),
    _Scene(
        "The token limit cuts a call to pay 1500",
        FakeStream("", tool_calls=[("pay", '{"amount": 1')], faults=["length"]),
    ),
    _Scene(
        "The server shuts down, and says so only in the finish reason", FakeStream("Take two of", faults=["aborted"])
    ),
    _Scene(
        "Every chunk repeats the role, and the SDK's helper reads them",
        FakeStream("Hi there", faults=["repeated_role"]),
        read=_read_with_helper,
    ),
    _Scene("A reply is cut, and resume=1 finishes it", FakeStream("The dose is 1", faults=["cut"]), {"resume": 1}),
    _Scene(
        'A sampled reply is cut, and with hold="reply" the app sees only the next one',
        FakeStream("Each day you should take 1", faults=["cut"]),
        {"resume": 1, "hold": "reply"},
    ),
    _Scene(
        'A tool call comes as text, and fix=["leaked_calls"] makes it a call',
        FakeStream("", tool_calls=[("find_ferry", '{"port": "Oban"}')], faults=["leaked_call"]),
        {"fix": ["leaked_calls"]},
    ),
    _Scene(
        'The provider dies in mid-reply and stays down, and preset="agent" with a fallback finishes on another',
        FakeStream("Each day you should take 1", faults=["dropped"]),
        {"preset": "agent"},
        has_spare=True,
    ),
]


def run(args: Namespace) -> int:
    try:
        import openai
    except ImportError:
        raise CommandError("the demo needs the OpenAI SDK: install wholestream with its [openai] extra") from None

    def new_client() -> "OpenAI":
        http = openai.DefaultHttpxClient(trust_env=False)  # a proxy cannot reach our loopback
        return openai.OpenAI(api_key="none", max_retries=0, http_client=http)

    print(f"Each reply comes from a faulty local server, and is read by openai {openai.__version__}, twice.")
    with new_client() as stock, new_client() as wrapped:
        for scene in _SCENES:
            _show(scene, stock, wrapped)
    return 0


def _show(scene: _Scene, stock: "OpenAI", wrapped: "OpenAI") -> None:
    repairs: list[Repair] = []
    options = Options(on_repair=repairs.append)
    if scene.options:
        options.update(scene.options)
    # The stock SDK and the wrapped one each get the faulty reply. Only a third request gets another.
    later = FakeStream("", faults=["refused"], error="overloaded") if scene.has_spare else _WHOLE
    with FakeServer(scene.reply, scene.reply, later).listen() as url, FakeServer(_WHOLE).listen() as spare_url:
        if scene.has_spare:
            options["fallback"] = [{"base_url": spare_url}]
        wrap(wrapped, **options)
        stock.base_url = url
        wrapped.base_url = url
        with_stock = scene.read(stock)
        with_wrapped = scene.read(wrapped)
    print(f"\n{scene.title}")
    print(f"  stock:    {with_stock}")
    print(f"  wrapped:  {with_wrapped}")
    print(f"  repairs:  {_describe_repairs(repairs)}")


def _describe_repairs(repairs: list[Repair]) -> str:
    if not repairs:
        return "none"
    counts = Counter(repair.kind for repair in repairs)
    return ", ".join(f"{count} {kind}" for kind, count in counts.items())
