"""Find registrations by reading source, so that listing methods imports none of them."""

import ast
from dataclasses import dataclass
from importlib.util import find_spec
from pathlib import Path
from typing import Any


@dataclass(frozen=True)
class Declaration:
    """One `register_*` call whose arguments are all literals."""

    name: str
    summary: str
    params: dict[str, Any]


def module_files(name: str) -> dict[str, Path]:
    """The source file of a module, or of each module in a package."""
    spec = find_spec(name)
    if spec is None:
        raise ModuleNotFoundError(f"No module named {name!r}")
    if spec.submodule_search_locations is None:
        return {name: Path(str(spec.origin))}
    return {
        ".".join([name, *path.relative_to(folder).with_suffix("").parts]).removesuffix(".__init__"): path
        for folder in spec.submodule_search_locations
        for path in sorted(Path(folder).rglob("*.py"))
    }


def declarations(path: Path, kind: str) -> list[Declaration] | None:
    """What the file registers, or None if only running it can tell."""
    source, register = path.read_bytes(), f"register_{kind}"
    if register.encode() not in source:
        return []
    tree = ast.parse(source, str(path))
    definitions = [node for node in tree.body if isinstance(node, ast.ClassDef | ast.FunctionDef)]
    docstrings = {id(call): ast.get_docstring(node) for node in definitions for call in node.decorator_list}
    found = []
    for call in ast.walk(tree):
        if isinstance(call, ast.Call) and ast.unparse(call.func).rpartition(".")[2] == register:
            try:
                found.append(_read_call(call, docstrings.get(id(call))))
            except ValueError, KeyError:
                return None
    return found


def _read_call(call: ast.Call, docstring: str | None) -> Declaration:
    params = dict(zip(("name", "summary"), map(ast.literal_eval, call.args), strict=False))
    for keyword in call.keywords:
        value = ast.literal_eval(keyword.value)
        params.update({keyword.arg: value} if keyword.arg else value)
    return Declaration(params.pop("name"), params.pop("summary", None) or first_line(docstring), params)


def first_line(docstring: str | None) -> str:
    return (docstring or "").strip().partition("\n")[0]
