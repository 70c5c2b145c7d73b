"""`wholestream run`. The command sets two variables, and then becomes the program.

One puts `startup/sitecustomize.py` in the way of every Python that the program starts. The other has the options.
"""

VARIABLE = "WHOLESTREAM_RUN"
