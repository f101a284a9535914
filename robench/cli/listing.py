"""`robench list`."""

import json
from typing import Annotated, Literal

from typer import Argument, Option

from robench.cli.shared import Plugins
from robench.core.registry import KINDS, Kind, load_plugins, names, nearest, resolve
from robench.errors import UsageError
from robench.report.text import plain


def list_methods(
    kind: Annotated[str | None, Argument(help="Only defenses, attacks, threats or datasets.")] = None,
    plugin: Plugins = None,
    format: Annotated[Literal["table", "json"], Option(help="How to print them.")] = "table",
) -> None:
    """List the defenses, attacks, threats and data sets."""
    kinds: list[Kind] = [each for each in KINDS if kind in (None, each, f"{each}s")]
    if not kinds:
        raise UsageError(f"There is no list of {kind!r}; {nearest(str(kind), [f'{k}s' for k in KINDS])}")
    load_plugins(plugin)
    groups = {each: [resolve(each, name) for name in names(each)] for each in kinds}
    methods = [method for group in groups.values() for method in group]
    if format == "json":
        print(json.dumps([{"kind": m.kind, "name": m.name, "summary": m.summary} for m in methods], indent=2))
        return
    width = max(len(method.name) for method in methods)
    sections = [
        "\n".join(
            [f"{each.capitalize()}s", *(f"  {m.name:<{width}}  {plain(m.summary)}".rstrip() for m in group)]
        )
        for each, group in groups.items()
    ]
    print("\n\n".join(sections))
