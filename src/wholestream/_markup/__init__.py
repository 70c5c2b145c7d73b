"""Find the tool calls that a model has written as text, in its own markup. It knows no API. Start at `finder.py`."""
