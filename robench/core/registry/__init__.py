"""One registry for attacks, threats, defenses and data sets. It imports no method until one is needed."""

from robench.core.registry.catalog import (
    KINDS,
    Kind,
    load_plugins,
    names,
    plugin_failures,
    plugin_names,
    register_attack,
    register_dataset,
    register_defense,
    register_threat,
    resolve,
)
from robench.core.registry.method import Method
from robench.core.registry.specs import nearest, parse_spec

__all__ = [
    "KINDS",
    "Kind",
    "Method",
    "load_plugins",
    "names",
    "nearest",
    "parse_spec",
    "plugin_failures",
    "plugin_names",
    "register_attack",
    "register_dataset",
    "register_defense",
    "register_threat",
    "resolve",
]
