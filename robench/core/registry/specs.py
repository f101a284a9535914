"""The `NAME:key=value,...` notation."""

import math
import re
from collections.abc import Iterable
from difflib import get_close_matches
from typing import Any

from robench.errors import UsageError

_WORDS = {"true": True, "false": False, "none": None}
_COMMA_OUTSIDE_BRACKETS = re.compile(r",(?![^\[]*\])")
_INTEGER = re.compile(r"[+-]?(0|[1-9][0-9]*)")
_DECIMAL = re.compile(r"[+-]?([0-9]+\.[0-9]*|\.[0-9]+|[0-9]+(?=e))(e[+-]?[0-9]+)?", re.IGNORECASE)


def parse_spec(text: str) -> tuple[str, dict[str, Any]]:
    """Split `bbrw-gcn:beta=0.8,hidden=32` into the name and its parameters."""
    name, _, settings = text.partition(":")
    params: dict[str, Any] = {}
    for setting in filter(str.strip, _COMMA_OUTSIDE_BRACKETS.split(settings)):
        key, _, value = (part.strip() for part in setting.partition("="))
        if not key or not value:
            raise UsageError(f"Expected key=value but found {setting!r} in {text!r}.")
        if key in params:
            raise UsageError(f"{key!r} is set twice in {text!r}.")
        params[key] = parse_value(value)
    return name.strip(), params


def parse_value(text: str) -> Any:
    """A number, true, false, none or a `[a,b]` list. Anything else, such as the id `007`, stays text."""
    if text.startswith("[") and text.endswith("]"):
        return [parse_value(item.strip()) for item in text[1:-1].split(",") if item.strip()]
    if _INTEGER.fullmatch(text):
        return int(text)
    if _DECIMAL.fullmatch(text) and math.isfinite(float(text)):
        return float(text)
    return _WORDS.get(text.lower(), text)


def nearest(word: str, choices: Iterable[str]) -> str:
    """The end of a sentence about an unknown word: the nearest choice, or else all of them."""
    choices = sorted(choices)
    if close := get_close_matches(word.lower(), choices, n=1):
        return f"did you mean {close[0]!r}?"
    return f"choose from {', '.join(choices)}." if choices else "there are none."
