"""How one response's reply gets from its engine to the app. Nothing here does I/O.

A *delivery* is a generator of commands, which a pump in `_client` carries out. `commands.py` lists them. There is one
delivery for a stream, one for a whole reply, and one that only observes. `_resume` has the one that asks again.
"""
