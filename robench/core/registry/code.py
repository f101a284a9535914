"""Where a method's code comes from: an installed module, a plugin file or an object in memory."""

import os
import sys
import traceback
from collections.abc import Callable
from functools import cached_property
from importlib import import_module
from pathlib import Path
from typing import Any, Protocol

from robench.core.registry.bundle import Bundle
from robench.core.registry.live import PYG_GENERATED_MODULES, LiveObject
from robench.core.registry.sources import Source, digest_files, files_named_in, named_files, with_imports
from robench.errors import MethodError

OBJECTS: dict[tuple[str, str, str], Any] = {}
"""What each `register_*` call was given, by module, kind and name."""


class Code(Protocol):
    """It loads on demand, has a hash, and can be pickled for a worker."""

    @property
    def digest(self) -> str: ...

    def load(self) -> Any: ...


class ModuleCode:
    """A name that a module registers when it is imported. Workers have the module installed."""

    def __init__(self, source: Source, kind: str, name: str) -> None:
        self.source, self.kind, self.name = source, kind, name

    @cached_property
    def digest(self) -> str:
        return _digest(with_imports([self.source]))

    def load(self) -> Any:
        try:
            self._import()
        except (Exception, SystemExit) as error:
            raise MethodError(describe_failure(self.source.path, error)) from error
        if (self.source.module, self.kind, self.name) not in OBJECTS:
            raise MethodError(f"Importing {self.source.path} did not register the {self.kind} {self.name!r}.")
        return OBJECTS[self.source.module, self.kind, self.name]

    def _import(self) -> None:
        import_module(self.source.module)


class PluginCode(ModuleCode):
    """A name that a `--plugin` file registers. The file travels with it."""

    def __init__(self, source: Source, kind: str, name: str, bundle: Bundle) -> None:
        super().__init__(source, kind, name)
        self.bundle = bundle
        self.digest = _digest(with_imports([source]))
        if getattr(OBJECTS[source.module, kind, name], "pretrained", False):
            self.digest += LiveObject(
                OBJECTS[source.module, kind, name]
            ).digest  # wherever the weights are from

    def _import(self) -> None:
        self.bundle.install()


class ObjectCode:
    """A class, function or instance that the caller holds. It travels by value, with its local modules."""

    def __init__(self, value: Any) -> None:
        self.load: Callable[[], Any] = lambda: value
        self._pid = os.getpid()
        live = LiveObject(value)
        self._sources = list(live.sources.values())
        checkpoints = digest_files(named_files(live.words, [Path.cwd()]))
        self.digest = live.digest + checkpoints + _digest(with_imports(self._sources))

    @cached_property
    def _packed(self) -> tuple[Bundle, bytes]:
        import cloudpickle

        for name, module in list(sys.modules.items()):
            if name.endswith(PYG_GENERATED_MODULES):  # no other process can import these
                cloudpickle.register_pickle_by_value(module)
        return Bundle(self._sources), cloudpickle.dumps(self.load())

    def __reduce__(self) -> tuple[Any, ...]:
        return SentCode, (self.digest, self._pid, *self._packed)


class SentCode:
    """An `ObjectCode` on a worker. It is unpacked inside the job, so that a failure is that job's alone."""

    def __init__(self, digest: str, sender: int, bundle: Bundle, payload: bytes) -> None:
        self.digest, self._sender, self._bundle, self._payload = digest, sender, bundle, payload

    def load(self) -> Any:
        import cloudpickle

        if os.getpid() != self._sender or not all(path.exists() for path in self._bundle.files):
            self._bundle.install()
        return cloudpickle.loads(self._payload)


def describe_failure(path: Path | str, error: BaseException) -> str:
    """One sentence that names a broken plugin, the line and the error."""
    lines = [
        frame.lineno for frame in traceback.extract_tb(error.__traceback__) if frame.filename == str(path)
    ]
    place = f" at line {lines[-1]}" if lines else ""
    return f"The plugin {path} failed to load{place}: {type(error).__name__}: {error}"


def _digest(sources: list[Source]) -> str:
    paths = [source.path for source in sources] + [path for s in sources for path in files_named_in(s)]
    return digest_files(paths)
