"""What chat and legacy completions share: chunks of `choices`, each of which ends with a finish reason.

The two APIs differ only in what is inside a choice. So each passes the classes here a function that reads one choice.
"""
