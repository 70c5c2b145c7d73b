"""The variable `WHOLESTREAM`, which overrides all options. It is read at each request."""

import os
from typing import Literal

from wholestream._model.log import warn_once
from wholestream._text.printable import quote


def position() -> Literal["on", "observe", "off"]:
    value = os.environ.get("WHOLESTREAM", "")
    if not value:
        return "on"
    match value.strip().lower():
        case "off":
            return "off"
        case "observe":
            return "observe"
        case "" | "on":
            return "on"
    warn_once(f'WHOLESTREAM is "{quote(value)}", which changes nothing; it can be on, observe or off')
    return "on"


def is_off() -> bool:
    return position() == "off"
