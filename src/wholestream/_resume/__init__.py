"""Finish a reply that was cut, by asking again. Nothing here does I/O. Start at `resumer.py`.

The safety rule: a new attempt owes all that was delivered and that it was not given as prefill. Nothing of it goes
out until that debt is matched exactly, unless the app has said that the reply may restart.
"""
