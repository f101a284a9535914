"""The table of names, filled from entry points, plugin files and `register_*` calls."""

import inspect
import logging
import os
import re
import sys
import traceback
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager, redirect_stdout
from dataclasses import dataclass
from importlib import import_module
from importlib.metadata import entry_points
from pathlib import Path
from typing import Any, Literal, Protocol, get_args

from robench.core.registry.bundle import Bundle, plugin_source
from robench.core.registry.code import OBJECTS, Code, ModuleCode, ObjectCode, PluginCode, describe_failure
from robench.core.registry.method import Method
from robench.core.registry.scan import declarations, first_line, module_files
from robench.core.registry.sources import Source, is_builtin, source_of
from robench.core.registry.specs import nearest, parse_spec
from robench.errors import UsageError

Kind = Literal["defense", "attack", "threat", "dataset"]
KINDS: tuple[Kind, ...] = get_args(Kind)
_NAME = re.compile(r"\w[\w.+-]*")
_log = logging.getLogger("robench")


class DuplicateName(UsageError):
    """Two methods of one kind claim a name."""


@dataclass(frozen=True)
class _Entry:
    module: str  # the one that registers it
    summary: str
    fixed: dict[str, Any]


_entries: dict[str, dict[str, _Entry]] = {kind: {} for kind in KINDS}
_installed: dict[str, Source] = {}  # the modules that entry points name
_plugins: dict[str, tuple[Source, Bundle]] = {}
_loaded: set[str] = set()  # the plugins that ran to their end
_failures: dict[str, str] = {}  # plugin -> why it did not load
_discovered: set[str] = set()


class _Register(Protocol):
    def __call__[T](self, name: str, summary: str | None = None, **params: Any) -> Callable[[T], T]: ...


def _registrar(kind: Kind) -> _Register:
    def register[T](name: str, summary: str | None = None, **params: Any) -> Callable[[T], T]:
        """Give a class or function a name. `params` are fixed values for that name."""
        if not isinstance(name, str):
            raise UsageError(f'register_{kind} takes a name first, as in @register_{kind}("my-{kind}").')
        if not _NAME.fullmatch(name) or name == "all":
            raise UsageError(
                f"{name!r} cannot name a {kind}: use letters, digits and hyphens, and not 'all'."
            )
        module = _calling_module()

        def decorate(value: T) -> T:
            _discover(kind)
            taken = _entries[kind].get(name)
            if taken is None or _may_replace(taken, module, OBJECTS.get((module, kind, name)) is value):
                _entries[kind][name] = _Entry(module, summary or _summary(value), params)
            elif taken.module == module or _home(taken.module) != _home(
                module
            ):  # else one file, imported twice
                raise DuplicateName(_duplicate(kind, name, module))
            OBJECTS[module, kind, name] = value
            return value

        return decorate

    register.__name__ = register.__qualname__ = f"register_{kind}"
    return register


register_defense = _registrar("defense")
register_attack = _registrar("attack")
register_threat = _registrar("threat")
register_dataset = _registrar("dataset")


def names(kind: Kind) -> list[str]:
    """Every registered name of this kind, sorted."""
    _discover(kind)
    return sorted(_entries[kind])


def resolve(kind: Kind, spec: Any) -> Method:
    """The method for `NAME:key=value,...`, or for a class, a function or an instance."""
    if isinstance(spec, Method):
        return spec
    if not isinstance(spec, str):
        return _resolve_object(kind, spec)
    name, params = parse_spec(spec)
    if name not in names(kind):
        message = f"Unknown {kind} {name!r}; {_advice(kind, name)}"
        raise UsageError(" ".join([message, *_failures.values()]))
    entry = _entries[kind][name]
    code = _code(entry.module, kind, name)
    return Method(kind, spec, name, entry.summary, code, fixed=entry.fixed).with_params(params)


def load_plugins(paths: Iterable[str | os.PathLike[str]] | str | os.PathLike[str] | None) -> None:
    """Run each file, again if it has changed. A broken one is reported, and other methods stay usable."""
    for typed in [paths] if isinstance(paths, str | os.PathLike) else paths or []:
        path = Path(typed).expanduser().resolve()
        if not path.is_file():
            raise UsageError(f"The plugin {typed} is not a file.")
        source = plugin_source(path)
        try:
            _load_plugin(source)
        except (Exception, SystemExit) as error:
            _forget(source.module)
            if isinstance(error, DuplicateName):
                raise
            _report(str(path), error)


def plugin_names(kind: Kind) -> list[str]:
    """The names that are not built in."""
    return [name for name in names(kind) if not is_builtin(_entries[kind][name].module)]


def plugin_failures() -> list[str]:
    """Why each broken plugin did not load."""
    return list(_failures.values())


def _advice(kind: Kind, unknown: str) -> str:
    if unknown.endswith(".py"):
        return f"give the file with --plugin, and the name that it registers with --{kind}."
    if "," in unknown:
        return f"repeat --{kind} for each name, and put a colon before parameters."
    return nearest(unknown, names(kind))


def _calling_module() -> str:
    modules = (
        frame.f_globals.get("__name__", "__main__") for frame, _ in traceback.walk_stack(sys._getframe(2))
    )
    return next(module for module in modules if not module.startswith("robench.adapters."))


def _may_replace(taken: _Entry, module: str, same_object: bool) -> bool:
    """A notebook may run a cell again, but a plugin file starts afresh, so there a repeat is a mistake."""
    return taken.module == module and (same_object or module not in _plugins or module in _loaded)


def _home(module: str) -> Path | str:
    source = _installed.get(module) or source_of(module)
    return source.path if source else module


def _load_plugin(source: Source) -> None:
    _failures.pop(str(source.path), None)
    bundle = Bundle([source])
    if source.module in _loaded and _plugins[source.module][1].digest == bundle.digest:
        return
    for part in bundle.sources:
        _forget(part.module)
    _plugins[source.module] = source, bundle
    with redirect_stdout(sys.stderr):  # standard output is for results
        bundle.install()
    _loaded.add(source.module)


def _forget(module: str) -> None:
    _loaded.discard(module)
    for kind, entries in _entries.items():
        _entries[kind] = {name: entry for name, entry in entries.items() if entry.module != module}


def _discover(kind: Kind) -> None:
    if kind in _discovered:
        return
    _discovered.add(kind)
    for point in sorted(
        entry_points(group=f"robench.{kind}s"), key=lambda point: not is_builtin(point.module)
    ):
        files = {}
        with _reporting(point.module):
            files = module_files(point.module)
        before = len(_entries[kind])
        for module, path in files.items():
            with _reporting(str(path)):
                _declare(kind, Source(module, path))
        # It may register in a way that reading does not show, such as from_pyg(name=...).
        if files and len(_entries[kind]) == before and not _failures.keys() & map(str, files.values()):
            with _reporting(point.module):
                import_module(point.module)


def _declare(kind: Kind, source: Source) -> None:
    _installed[source.module] = source
    found = declarations(source.path, kind)
    if found is None:
        import_module(source.module)
    for declared in found or []:
        taken = _entries[kind].get(declared.name)
        if taken and taken.module != source.module:
            raise DuplicateName(_duplicate(kind, declared.name, source.module))
        _entries[kind][declared.name] = _Entry(source.module, declared.summary, declared.params)


def _code(module: str, kind: Kind, name: str) -> Code:
    if module in _installed:
        return ModuleCode(_installed[module], kind, name)
    if module in _plugins:
        source, bundle = _plugins[module]
        return PluginCode(source, kind, name, bundle)
    return ObjectCode(OBJECTS[module, kind, name])


def _resolve_object(kind: Kind, value: Any) -> Method:
    for name, entry in _entries[kind].items():
        if OBJECTS.get((entry.module, kind, name)) is value and not entry.fixed:
            return resolve(kind, name)
    name = getattr(getattr(value, "func", value), "__name__", type(value).__name__)
    return Method(kind, name, name, _summary(value), ObjectCode(value))


def _summary(value: Any) -> str:
    return first_line(value.__doc__ if inspect.isclass(value) or inspect.isroutine(value) else None)


def _duplicate(kind: Kind, name: str, module: str) -> str:
    owner = _entries[kind][name].module
    first = "a built-in" if is_builtin(owner) else _home(owner)
    return f"The {kind} name {name!r} is taken by {first}, so {_home(module)} must choose another."


@contextmanager
def _reporting(plugin: str) -> Iterator[None]:
    try:
        yield
    except (Exception, SystemExit) as error:
        _report(plugin, error)


def _report(plugin: str, error: BaseException) -> None:
    if plugin not in _failures:
        _failures[plugin] = describe_failure(plugin, error)
        _log.warning("%s", _failures[plugin])
