"""Range checks for the defenses' parameters."""

import math

from robench.errors import UsageError


def between(low: float, high: float, **values: float) -> None:
    for name, value in values.items():
        if not low <= value <= high:
            raise UsageError(f"{name} must be between {low:g} and {high:g}, not {value}.")


def at_least(low: float, **values: float) -> None:
    for name, value in values.items():
        if not low <= value < math.inf:
            raise UsageError(f"{name} must be a finite number of at least {low:g}, not {value}.")


def positive(**values: float) -> None:
    for name, value in values.items():
        if not value > 0:
            raise UsageError(f"{name} must be above 0, not {value}.")
