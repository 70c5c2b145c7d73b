"""Find the tool calls that a model has written as text, in its own markup. Nothing here knows of events or wires.

A model writes a call in markup, such as `<tool_call>{"name": "pay", "arguments": {}}</tool_call>`, and its server
should turn that into a real call. If the server has no parser for the model, the markup leaks into the text. This
package answers two questions about a text that arrives in pieces: how much of it can be delivered now, and did it end
with calls? The engine's stages hold the events back, and write the calls.

    ChoiceFinder                a Finder for one choice's answer, and one for its reasoning
      Finder                    passes over prose, and tries the dialects at each `<`, `[` and `]`
        Scanner                 holds the text, and makes a parser wait for the next piece
        Quoting                 knows whether the prose has opened a code fence or a quotation
        Dialect -> WrittenCall  what the model wrote
        Offer   -> AllowedCall  what the request allows, with its values typed by the tool's Schema
          ForeignText           the calls that users and tools have written
        NameWatch               looks for a declared tool's name in any markup, also what no dialect reads

A parser is a generator that reads from the `Scanner`, and yields when the text runs out. So it is written as if it
had the whole text, and where the pieces are cut makes no difference. It never goes back. If the text does not fit, it
raises `BrokenMarkup`, and the finder goes on in prose from there.

Four parsers do for all models. Each entry in `dialects.py` gives one of them the tags of one family of models.

    pairs.py       a name, then keys and raw values    <function=pay><parameter=to>Ann</parameter></function>
    elements.py    a name, then a tag for each key     <invoke name="pay"><to>Ann</to></invoke>, and a token at each tag
    json_body.py   arguments in JSON                   [TOOL_CALLS]pay[ARGS]{"to": "Ann"}
    gemma.py       JSON but for its quotes             <|tool_call>call:pay{to:<|"|>Ann<|"|>}

The app will run what we call a call, so in doubt the markup stays text. It becomes calls only if

- it is the last thing that the choice says, and the choice ends normally (`Finder` and `ChoiceFinder`);
- it is not quoted, as an example in an answer would be (`Quoting`);
- the request offers each tool, the arguments fit, and no user or tool has written the same call (`Offer`).

So text need wait only while it could still become calls: `Finder.settled` says how much need not. At the end, `finish`
returns a `Leak` if the text ended with markup. The leak has the calls if all the rules hold, and is otherwise only
reported.

A wrong rejection costs another attempt, where a wrong call can do damage. So more is reported than is converted: a
choice without a real call has also leaked if `NameWatch` finds a tool's name in markup anywhere in its answer.
"""
