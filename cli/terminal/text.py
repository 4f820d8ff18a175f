"""What others wrote is printed as text, and can neither style nor steer the terminal."""

import json
import re
from functools import lru_cache

# Control characters but tab and line feed, and those that break a line or reorder it.
_STEERING = re.compile(r"[\x00-\x08\x0b-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069]")


def harmless(text: str) -> str:
    return _STEERING.sub(lambda found: ascii(found[0])[1:-1], text.replace("\r\n", "\n"))


@lru_cache
def one_line(text: str) -> str:
    return " ".join(harmless(text).split())


def print_json(value: object) -> None:
    print(json.dumps(value, indent=2))
