"""Labels of any kind become class numbers."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from robench.arrays import Ints
from robench.data.dataset import listed
from robench.data.limits import check_size
from robench.errors import UsageError
from robench.graph.graph import UNLABELLED


def number_classes(
    origin: object, labels: Any, classes: Sequence[Any] | None = None
) -> tuple[Ints, list[str | int]]:
    """Each node's class number, and each number's name: in the order of `classes`, or else sorted.

    None, NaN, empty text and negative numbers mean unlabelled.
    """
    names = [_name(origin, label) for label in _one_a_node(origin, labels).tolist()]
    present = {name for name in names if name is not None}
    check_size(origin, "classes", len(present))
    order = sorted(present, key=_sort_key) if classes is None else _checked_order(origin, present, classes)
    if len(present) < 2:
        found = f"only one class, {listed(list(present))}" if present else "no labelled nodes"
        raise UsageError(f"{origin} has {found}; classifying nodes takes at least two classes.")
    numbers = {str(name): number for number, name in enumerate(order)}
    return np.array([UNLABELLED if name is None else numbers[str(name)] for name in names], np.int64), order


def _one_a_node(origin: object, labels: Any) -> np.ndarray:
    # As objects, or NumPy would turn the NaN in a list of text into the text "nan".
    array = np.array(labels, dtype=object) if isinstance(labels, list | tuple) else np.asarray(labels)
    if array.ndim == 1 or (array.ndim == 2 and array.shape[1] == 1):
        return array.ravel()
    if array.ndim == 2 and ((array == 0) | (array == 1)).all() and (array.sum(axis=1) <= 1).all():
        return np.where((array == 1).any(axis=1), (array == 1).argmax(axis=1), UNLABELLED)
    raise UsageError(f"{origin} has labels of shape {array.shape}, but each node must have one class.")


def _name(origin: object, label: Any) -> str | int | None:
    if isinstance(label, np.generic):
        label = label.item()
    if isinstance(label, bytes):
        label = label.decode(errors="backslashreplace")
    if isinstance(label, str):
        return label or None
    if label is None or label != label:
        return None
    if not isinstance(label, int | float) or not float(label).is_integer():
        raise UsageError(f"{origin} has the label {label!r}, but a label must be text or a whole number.")
    return int(label) if label >= 0 else None


def _sort_key(name: str | int) -> tuple[float, str]:
    """Numbers by value, so that class "10" follows class "9"; then text."""
    text = str(name)
    is_number = text.removeprefix("-").replace(".", "", 1).isdecimal()
    return float(text) if is_number else np.inf, text


def _checked_order(origin: object, present: set[str | int], classes: Sequence[Any]) -> list[str | int]:
    order = [name if isinstance(name, int) else str(name) for name in np.array(classes, object).tolist()]
    given = set(map(str, order))
    check_size(origin, "classes", len(order))
    if len(given) < len(order):
        raise UsageError(f"The list of classes, {listed(order)}, repeats a name.")
    if missing := sorted(set(map(str, present)) - given):
        raise UsageError(f"{origin} has the label {missing[0]!r}, which is not in classes ({listed(order)}).")
    own_spelling = {str(name): name for name in present}
    return [own_spelling.get(str(name), name) for name in order]
