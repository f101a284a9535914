"""The files that a method depends on: its source, the local modules it imports and the files it names."""

import ast
import hashlib
import os
import re
import site
import sys
import sysconfig
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from functools import cache, lru_cache
from importlib.machinery import PathFinder
from importlib.metadata import distributions
from importlib.util import find_spec
from pathlib import Path

METHOD_PACKAGES = ("robench_attacks", "robench_defenses")
# Logs and other outputs are left out: a plugin that writes one would never find its results again.
_INPUT_SUFFIXES = (
    *(".pt", ".pth", ".ckpt", ".safetensors", ".bin", ".onnx", ".h5", ".pkl", ".pickle", ".joblib"),
    *(".npy", ".npz", ".json", ".yaml", ".yml", ".toml", ".ini", ".cfg", ".csv", ".tsv", ".parquet"),
)


@dataclass(frozen=True)
class Source:
    """A module's file, and the name under which it is imported."""

    module: str
    path: Path

    @property
    def package(self) -> str:
        return self.module if self.path.name == "__init__.py" else self.module.rpartition(".")[0]

    @property
    def root(self) -> Path:
        """The folder on the import path that leads to it."""
        depth = len(self.package.split(".")) if self.package else 0
        return self.path.parents[min(depth, len(self.path.parents) - 1)]

    @property
    def is_importable(self) -> bool:
        """False if it was run from its path under another name, as a plugin file is."""
        file = self.path.parent.name if self.path.name == "__init__.py" else self.path.stem
        return self.module.rpartition(".")[2] == file

    @property
    def is_builtin(self) -> bool:
        return is_builtin(self.module)

    @property
    def is_local(self) -> bool:
        """Whether it is the user's own code, rather than part of robench, Python or an installed package."""
        return not self.is_builtin and not _is_installed(self.path)


def is_builtin(module: str) -> bool:
    return module.partition(".")[0] in ("robench", *METHOD_PACKAGES)


def source_of(module: str) -> Source | None:
    """The source of an imported module, if it has a file that can be imported again."""
    file = getattr(sys.modules.get(module), "__file__", None)
    if module == "__main__" or not isinstance(file, str) or not file.endswith(".py"):
        return None
    return Source(module, Path(file).absolute()) if Path(file).is_file() else None


def with_imports(sources: Iterable[Source]) -> list[Source]:
    """These sources and all that they import, leaving out the framework and other installed packages."""
    found = {source.path: source for source in sources}
    pending = list(found.values())
    while pending:
        importer = pending.pop()
        for name in _imports(importer.path.read_bytes(), importer.package):
            for source in locate(name, importer):
                if source.path not in found:
                    found[source.path] = source
                    pending.append(source)
    return list(found.values())


def named_files(words: Iterable[str], folders: Iterable[Path]) -> list[Path]:
    """The checkpoints and data files that these strings name, alone or as a folder and a file."""
    words = sorted({os.path.expanduser(word) for word in words if word})  # noqa: PTH111
    folders = list(folders)
    # os.path, unlike pathlib, answers False for text that is too long to be a path
    folders += [folder / word for folder in folders for word in words if os.path.isdir(folder / word)]  # noqa: PTH112
    paths = (folder / word for word in words if word.endswith(_INPUT_SUFFIXES) for folder in folders)
    return list(dict.fromkeys(path.resolve() for path in paths if os.path.isfile(path)))  # noqa: PTH113


def files_named_in(source: Source) -> list[Path]:
    if source.is_builtin:
        return []
    nodes = ast.walk(_parse(source.path.read_bytes()))
    words = (node.value for node in nodes if isinstance(node, ast.Constant) and isinstance(node.value, str))
    return named_files(words, [source.path.parent, Path.cwd()])


def digest_files(paths: Iterable[Path]) -> str:
    """A hash of the files' contents. Moving them does not change it."""
    digest = hashlib.sha256()
    for path in paths:
        with path.open("rb") as file:
            digest.update(hashlib.file_digest(file, "sha256").digest())
    return digest.hexdigest()


def _parse(code: bytes) -> ast.Module:
    try:
        return ast.parse(code)
    except SyntaxError, ValueError:  # importing it reports this, with the file and the line
        return ast.Module([], [])


@lru_cache(maxsize=512)
def _imports(code: bytes, package: str) -> list[str]:
    """Every dotted name that the code may import, inside functions too."""
    names = []
    for node in ast.walk(_parse(code)):
        if isinstance(node, ast.Import):
            names += [alias.name for alias in node.names]
        elif isinstance(node, ast.ImportFrom):
            anchor = package.rsplit(".", node.level - 1)[0] if node.level else ""
            names += [".".join(filter(None, [anchor, node.module, alias.name])) for alias in node.names]
    return list(dict.fromkeys(names))


def locate(name: str, importer: Source) -> Iterator[Source]:
    """The files that importing `name` runs, found without running any."""
    top, *rest = name.split(".")
    own_package = top == importer.package.partition(".")[0]
    if top == "robench" or (importer.is_builtin and top not in METHOD_PACKAGES):
        return
    spec = PathFinder.find_spec(top, [str(importer.root)]) if own_package or importer.is_local else None
    if spec is None or spec.origin is None:
        try:
            spec = find_spec(top) or spec
        except ValueError:  # a module made in memory
            return
    if spec is None:
        return
    places = [Path(folder) for folder in spec.submodule_search_locations or []]
    for place in places or ([Path(spec.origin).with_suffix("")] if spec.has_location and spec.origin else []):
        if _is_installed(place) and not own_package and top not in METHOD_PACKAGES:
            continue
        for depth in range(len(rest) + 1):
            stem = place.joinpath(*rest[:depth])
            for path in (stem / "__init__.py", stem.with_name(f"{stem.name}.py")):
                if path.is_file():
                    yield Source(".".join([top, *rest[:depth]]), path)


@cache
def _library_folders() -> tuple[str, ...]:
    folders = [sysconfig.get_path("stdlib"), *site.getsitepackages(), site.getusersitepackages()]
    return tuple(folder + os.sep for folder in folders)


def _is_installed(path: Path) -> bool:
    if str(path).startswith(_library_folders()) or "site-packages" in path.parts:
        return True
    return any(
        part.stem in _installed_in(part.parent)
        for part in (path, *path.parents)
        if str(part.parent) in sys.path
    )


@cache
def _installed_in(folder: Path) -> frozenset[str]:
    """The top-level modules that an installer put there, as `pip install --target` does."""
    records = [package.read_text("RECORD") or "" for package in distributions(path=[str(folder)])]
    return frozenset(re.split("[/.,]", line)[0] for record in records for line in record.splitlines())
