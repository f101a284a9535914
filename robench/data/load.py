"""From whatever the user names or passes to a Dataset."""

import os
import re
import sys
from collections.abc import Callable, Mapping
from contextlib import redirect_stdout
from dataclasses import replace
from pathlib import Path
from typing import Any

from robench.core.registry import names, nearest, parse_spec, resolve
from robench.core.registry.parameters import Parameters
from robench.data.assemble import sorted_links
from robench.data.dataset import Dataset
from robench.data.files import files_like, reading
from robench.data.npz import read_npz
from robench.data.objects import from_arrays, read_graph, read_networkx, read_pyg
from robench.errors import MethodError, RobenchError, UsageError
from robench.graph.graph import Graph

__all__ = ["Dataset", "load_dataset"]

Reader = Callable[..., Dataset]


def load_dataset(source: object, **options: Any) -> Dataset:
    """Load a graph, check it, and note whatever that drops.

    Args:
        source: `NAME[:key=value,...]`, `PATH[:key=value,...]`, a PyTorch Geometric `Data`, a NetworkX graph,
            a tuple (links, features, labels) as for `from_arrays`, a `Graph` or a `Dataset`.
        options: the same as `key=value`. `reverse=True` turns every link round, whatever the source.
    """
    options = {key: value for key, value in options.items() if value is not None}
    if isinstance(source, str | os.PathLike):
        where, typed = _split_options(os.fspath(source))
        name = os.fspath(source) + _spelled(options, after_others=bool(typed))
        options = typed | options
    reverse = options.pop("reverse", False)
    if reverse not in (True, False):
        raise UsageError(f"reverse must be true or false, not {reverse!r}.")
    if not isinstance(source, str | os.PathLike):
        dataset = _from_object(source, options)
        name = dataset.name + ":reverse=true" * reverse
    elif isinstance(source, str) and where in names("dataset"):
        dataset = _from_name(where, options)
    else:
        dataset = _from_path(where, options)
    return replace(_reversed(dataset) if reverse else dataset, name=name)


def _split_options(text: str) -> tuple[str, dict[str, Any]]:
    """A path may hold a colon too, so the options start at the last one with a name or file before it."""
    colons = [match.start() for match in re.finditer(":", text)]
    for end in reversed([*colons, len(text)]):
        if text[:end] in names("dataset") or _exists(text[:end]):
            return text[:end], parse_spec(text[end:])[1]
    return re.sub(r":\w+=.*", "", text), {}


def _exists(text: str) -> bool:
    return os.path.exists(os.path.expanduser(text))  # noqa: PTH110, PTH111 (Path's can raise, and takes "" for ".")


def _spelled(options: Mapping[str, Any], after_others: bool) -> str:
    """Keyword options as they would be typed, so that the name repeats the load."""
    values = {
        key: f"[{','.join(map(str, v))}]" if isinstance(v, list | tuple) else v for key, v in options.items()
    }
    text = ",".join(f"{key}={value}" for key, value in values.items())
    return text and ("," if after_others else ":") + text


def _from_name(name: str, options: Mapping[str, Any]) -> Dataset:
    method = resolve("dataset", name).with_params(options)
    try:
        with redirect_stdout(sys.stderr):  # standard output is for results
            built = method.build()
    except RobenchError:
        raise
    except Exception as error:
        if method.is_builtin:
            raise
        raise MethodError(f"The data set {name} raised {type(error).__name__}: {error}") from error
    dataset = load_dataset(built)
    if _exists(name):
        note = f"this is the named data set, not the local path, which is ./{name}"
        return replace(dataset, notes=(*dataset.notes, note))
    return dataset


def _from_path(where: str, options: Mapping[str, Any]) -> Dataset:
    if not _exists(where):
        hint = "." if re.search(r"[./\\]", where) else f"; {nearest(where, names('dataset'))}"
        raise UsageError(f"There is no data set, file or folder named {where!r}{hint}")
    path = Path(where).expanduser()
    with reading(path):
        reader = _reader_for(path)
    # To a reader, "none" is a word like any other: None would ask for the default.
    return _call(reader, path, where, {key: "none" if v is None else v for key, v in options.items()})


def _reader_for(path: Path) -> Reader:
    if path.suffix.lower() == ".npz" and not path.is_dir():
        return read_npz
    # pandas takes long to import, and the named data sets do without it.
    from robench.data.tables import folder, geom_gcn, linqs, ogb

    def is_or_holds(pattern: str) -> bool:
        if not path.is_dir():
            return re.fullmatch(pattern, path.name) is not None
        return bool(files_like(path, pattern)) and not files_like(path, "edges" + folder.TABLE)

    if is_or_holds(r"out1_(graph_edges|node_feature_label)\.txt"):
        return geom_gcn.read_geom_gcn
    if is_or_holds(r".*\.(cites|content)"):
        return linqs.read_linqs
    if any((path / "raw").glob("num-node-list.csv*")):
        return ogb.read_ogb
    if path.is_dir() or is_or_holds("(?i).*" + folder.TABLE):
        return folder.read_tables
    raise UsageError(
        f"{path} is not a kind of file that robench reads; give an .npz file, "
        "or an unpacked folder with edges.csv and nodes.csv."
    )


def _from_object(source: Any, options: Mapping[str, Any]) -> Dataset:
    if isinstance(source, Dataset):
        return _call(lambda dataset: dataset, source, source.name, options)
    if isinstance(source, Graph):
        return _call(read_graph, source, "A Graph", options)
    if isinstance(source, tuple) and len(source) == 3:
        Parameters(from_arrays, supplied=3).complete("A graph from arrays", options, {})
        return from_arrays(*source, **options)
    packages = {cls.__module__.partition(".")[0] for cls in type(source).__mro__}
    if "networkx" in packages:
        return _call(read_networkx, source, "A NetworkX graph", options)
    if "torch_geometric" in packages:
        if hasattr(type(source), "indices"):  # one of its data sets
            if len(source) != 1:
                raise UsageError(f"The data set holds {len(source):,} graphs; pass one of them.")
            source = source[0]
        return _call(read_pyg, source, "A PyTorch Geometric graph", options)
    raise UsageError(
        f"An object of type {type(source).__name__} is not a data set; pass a name, a path, "
        "a PyTorch Geometric Data, a NetworkX graph, or robench.from_arrays(links, features, labels)."
    )


def _call(reader: Reader, source: object, owner: str, options: Mapping[str, Any]) -> Dataset:
    values = Parameters(reader, supplied=1).complete(owner, options, {"reverse": False})
    return reader(source, **{key: values[key] for key in options})


def _reversed(dataset: Dataset) -> Dataset:
    graph = dataset.graph
    graph = replace(graph, links=sorted_links(graph.links[:, ::-1], graph.num_nodes))
    return replace(dataset, graph=graph, notes=(*dataset.notes, "reversed every link"))
