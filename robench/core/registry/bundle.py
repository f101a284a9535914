"""Import the user's own files, here or on a worker that does not have them."""

import atexit
import hashlib
import importlib
import os
import shutil
import sys
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from importlib.machinery import SourceFileLoader
from importlib.util import module_from_spec, spec_from_loader
from pathlib import Path

from robench.core.registry.sources import Source, digest_files, files_named_in, with_imports

_LARGEST_SENT = 64 << 20  # bytes; a larger checkpoint has to be on a shared disk
_digests: dict[tuple[str, ...], str] = {}  # the version of each set of modules that was installed last
_origins: dict[str, Path] = {}  # two folders may each have a `helper.py`


def plugin_source(path: Path) -> Source:
    """A plugin gets a module name of its own, so that `random.py` or two `model.py` hide nothing."""
    return Source("robench_plugin_" + hashlib.sha256(os.fsencode(path)).hexdigest()[:12], path)


class Bundle:
    """A copy of some local modules, the local modules that they import and the files that they name."""

    def __init__(self, sources: list[Source]) -> None:
        self._imported = [s.module for s in sources if s.is_local and s.is_importable]
        self.sources = [source for source in with_imports(sources) if source.is_local]
        paths = [source.path for source in self.sources]
        paths += [path for source in self.sources for path in files_named_in(source)]
        self.files = {path: path.read_bytes() for path in paths if path.stat().st_size <= _LARGEST_SENT}
        self.digest = digest_files(paths)

    def install(self) -> None:
        """Make this version of the modules the one that imports find, and run the plugins among them."""
        origins = {source.module: source.path for source in self.sources}
        if _digests.get(tuple(origins)) == self.digest and origins.items() <= _origins.items():
            return
        _digests.pop(tuple(origins), None)
        for module in origins:
            file = getattr(sys.modules.get(module), "__file__", None)
            if file and Source(module, Path(file)).is_local:
                del sys.modules[module]
        sources = self._on_disk()
        with _first_on_path([str(source.root) for source in sources]):
            for source in sources:
                if not source.is_importable:
                    _execute(source)
            for module in self._imported:
                importlib.import_module(module)
        _origins.update(origins)
        _digests[tuple(origins)] = self.digest

    def _on_disk(self) -> list[Source]:
        if all(path.is_file() and path.read_bytes() == content for path, content in self.files.items()):
            return self.sources
        folder = Path(tempfile.mkdtemp(prefix="robench-plugin-"))
        atexit.register(shutil.rmtree, folder, ignore_errors=True)
        copies = {path: folder / path.relative_to(path.anchor) for path in self.files}
        for path, copy in copies.items():
            copy.parent.mkdir(parents=True, exist_ok=True)
            copy.write_bytes(self.files[path])
        return [Source(source.module, copies[source.path]) for source in self.sources]


@contextmanager
def _first_on_path(folders: list[str]) -> Iterator[None]:
    """As for a script, its folder comes first. Afterwards it stays for late imports, behind the libraries."""
    added = [folder for folder in dict.fromkeys(folders) if folder not in sys.path]
    before, wrote_no_bytecode = list(sys.path), sys.dont_write_bytecode
    sys.path[:0] = folders
    sys.dont_write_bytecode = True  # cached bytecode misses an edit made within the same second
    importlib.invalidate_caches()
    try:
        yield
    finally:
        sys.dont_write_bytecode = wrote_no_bytecode
        sys.path[:] = [*before, *added, *(entry for entry in sys.path if entry not in before + added)]


def _execute(source: Source) -> None:
    loader = SourceFileLoader(source.module, str(source.path))
    module = module_from_spec(spec_from_loader(source.module, loader))  # type: ignore[arg-type]
    sys.modules[source.module] = module
    exec(loader.source_to_code(source.path.read_bytes(), source.path), vars(module))
