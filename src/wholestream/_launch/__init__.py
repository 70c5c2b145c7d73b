"""`wholestream run`. The command sets two variables, and then becomes the program.

One puts `startup/sitecustomize.py` in the way of every Python that the program starts. The other has the options.

    command.py, isolation.py   before the program: check the options, and warn of a Python that would ignore us
    startup/sitecustomize.py   as the program starts: wait for it to import an HTTP library
    child.py                   at that import: do what `wrap_all` does

The first two steps delay every program, so they import as little as they can.
"""

VARIABLE = "WHOLESTREAM_RUN"
