"""`robench check`."""

import sys
from contextlib import redirect_stdout
from typing import TYPE_CHECKING, Annotated

from typer import Argument, Exit

from robench.cli.shared import Datasets, Plugins
from robench.core import registry
from robench.errors import UsageError
from robench.report.text import plain

if TYPE_CHECKING:
    from robench.graph.graph import Graph


def check(
    names: Annotated[
        list[str] | None,
        Argument(metavar="NAME...", help="Methods as NAME:key=value,..., or all. By default, the plugins'."),
    ] = None,
    plugin: Plugins = None,
    dataset: Datasets = None,
) -> None:
    """Check that a defense, attack or threat keeps the contract, or show how a data set is read."""
    from robench.data.load import load_dataset

    registry.load_plugins(plugin)
    if not names and not dataset:
        names = [name for kind in registry.KINDS for name in registry.plugin_names(kind)]
    broken = plugin and registry.plugin_failures()
    if not names and not dataset and not broken:
        raise UsageError("Nothing to check: give a name, a --plugin that registers one, or a --dataset.")
    methods = [method for spec in dict.fromkeys(names or []) for method in _methods(spec)]

    graph = None
    for source in [*(dataset or []), *(method.label for method in methods if method.kind == "dataset")]:
        loaded = load_dataset(source)
        graph = graph or loaded.graph
        print(loaded.describe())
    passed = [_report(method, graph if dataset else None) for method in methods if method.kind != "dataset"]
    if broken or not all(passed):
        raise Exit(1)


def _methods(spec: str) -> list[registry.Method]:
    """A name such as `uga` may stand for an attack and a threat: both are checked."""
    if spec == "all":
        kinds = [kind for kind in registry.KINDS if kind != "dataset"]  # these may need a download
        return [registry.resolve(kind, name) for kind in kinds for name in registry.names(kind)]
    name, params = registry.parse_spec(spec)
    methods = [registry.resolve(kind, spec) for kind in registry.KINDS if name in registry.names(kind)]
    if not methods:
        known = {name for kind in registry.KINDS for name in registry.names(kind)}
        raise UsageError(f"Unknown name {name!r}; {registry.nearest(name, known)}")
    # As in a run, the keys that belong to an attack's threat go to the threat.
    if len(methods) == 2 and methods[0].fixed.get("threat") == name:
        own = set(params) & set(methods[1].parameter_names())
        return [methods[0].without(*own), methods[1].without(*set(params) - own)]
    return methods


def _report(method: registry.Method, like: Graph | None) -> bool:
    from robench.contract import check_method

    method.without("threat").full_params()  # a mistyped key is bad usage, not a finding
    with redirect_stdout(sys.stderr):
        findings = check_method(method, like)
    failed = sum(finding.status == "failed" for finding in findings)
    verdict = f"fails {failed} of {len(findings)} checks" if failed else "keeps the contract"
    print(f"The {method.kind} {plain(method.label)} {verdict}.")
    for finding in findings:
        status = {"passed": "ok", "failed": "FAILED", "skipped": "skipped"}[finding.status]
        print(f"  {status:<8} {finding.check}" + (f": {plain(finding.detail)}" if finding.detail else ""))
    return not failed
