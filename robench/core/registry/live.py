"""Fingerprint an object as it is in memory: a notebook's class has no file, and an instance has weights."""

import dis
import hashlib
import re
import sys
from collections.abc import Mapping
from functools import cached_property, partial
from pathlib import Path, PurePath
from types import CellType, CodeType, FunctionType, MethodType, ModuleType, NoneType
from typing import Any

from robench.core.registry.sources import Source, locate, source_of

# Bookkeeping that differs between two runs of the same code.
_IGNORED = {"__module__", "__firstlineno__", "__slotnames__", "_abc_impl"}
_IGNORED |= {"__annotations__", "__annotations_cache__", "__annotate_func__"}
_IGNORED |= {"training", "inspector", "_is_full_backward_hook"}
# PyG writes code for a layer's class when it is first built, and binds it under these names.
PYG_GENERATED_MODULES = "_propagate", "_edge_updater"
_GENERATED = re.compile(r"(_orig_|_jinja_)?(propagate|collect|edge_updater|edge_collect)")


class LiveObject:
    """Walks an object, the user's code that it refers to, and the globals that this code reads.

    Attributes:
        sources: the files of the modules met on the way, other than libraries'.
        words: the strings met on the way, some of which may name checkpoints.
    """

    def __init__(self, root: Any) -> None:
        self.sources: dict[Path, Source] = {}
        self.words: set[str] = set()
        self._hash = hashlib.sha256()
        self._seen: dict[int, Any] = {}  # holds each object, so that no id is reused
        pending = [root]
        while pending:
            pending += self._visit(pending.pop())
        self.digest = self._hash.hexdigest()

    def _visit(self, value: Any) -> list[Any]:
        """Hash what is atomic in `value` and return its parts."""
        if isinstance(value, str | PurePath):
            self.words.add(str(value))
        if isinstance(value, str | PurePath | bytes | int | float | complex | range | NoneType):
            self._hash.update(repr(value).encode())
            return []
        if isinstance(value, tuple):
            return [len(value), *value]
        if id(value) in self._seen:
            return ["seen"]
        self._seen[id(value)] = value
        if isinstance(value, ModuleType | type | FunctionType):
            return self._code_parts(value)
        if isinstance(value, CodeType):
            self._note_imports(value)
            return [value.co_code, value.co_names, value.co_consts]
        if isinstance(value, list):
            return [tuple(value)]
        if isinstance(value, set | frozenset):
            return sorted(value, key=repr)
        if isinstance(value, Mapping):
            return list(value.items())
        if isinstance(value, partial):
            return [value.func, value.args, value.keywords]
        if isinstance(value, MethodType):
            return [value.__func__, value.__self__]
        if isinstance(value, staticmethod | classmethod):
            return [value.__func__]
        if isinstance(value, property | cached_property):
            return [value.fget if isinstance(value, property) else value.func]
        return self._instance_parts(value)

    def _note_imports(self, code: CodeType) -> None:
        script = Source("__main__", Path.cwd() / "__main__.py")
        for step in dis.get_instructions(code):
            if step.opname == "IMPORT_NAME" and step.argval:
                self.sources.update({source.path: source for source in locate(step.argval, script)})

    def _code_parts(self, value: ModuleType | type | FunctionType) -> list[Any]:
        module = value.__name__ if isinstance(value, ModuleType) else str(value.__module__)
        source = source_of(module)
        if source and (source.is_local or (source.is_builtin and not module.startswith("robench."))):
            self.sources[source.path] = source
        if isinstance(value, ModuleType):
            return [module]
        in_memory = module == "__main__" or module not in sys.modules or "<locals>" in value.__qualname__
        if isinstance(value, type):  # type() makes classes that their module does not hold
            in_memory |= bool(source and getattr(sys.modules[module], value.__name__, None) is not value)
        if not in_memory and not (source and source.is_local):
            return [module, value.__qualname__]
        if isinstance(value, type):
            return [value.__bases__, _attributes(value)]
        closure = [cell.cell_contents for cell in value.__closure__ or () if cell != CellType()]
        read = {name: value.__globals__[name] for name in _names(value.__code__) if name in value.__globals__}
        return [value.__code__, value.__defaults__, value.__kwdefaults__, closure, read]

    def _instance_parts(self, value: Any) -> list[Any]:
        torch, numpy = sys.modules.get("torch"), sys.modules.get("numpy")
        if torch and isinstance(value, torch.Tensor):
            if torch.nn.parameter.is_lazy(value):
                return ["lazy"]
            tensor = value.detach().cpu()
            if tensor.layout != torch.strided:
                tensor = tensor.to_sparse_coo().coalesce()
                return [tensor.indices(), tensor.values()]
            return [tuple(tensor.shape), tensor.contiguous().flatten().view(torch.uint8).numpy()]
        if numpy and isinstance(value, numpy.ndarray | numpy.generic):
            if value.dtype.hasobject:
                return [value.tolist()]
            self._hash.update(value.tobytes())
            return [value.shape, str(value.dtype)]
        if hasattr(value, "__wrapped__"):  # Numba and functools keep their caches on the wrapper
            return [value.__wrapped__]
        if type(value).__module__ in ("logging", "typing"):
            return []
        if getattr(value, "__dict__", None):
            return [type(value), _attributes(value)]
        try:  # compiled classes, such as scikit-learn's trees, show their state only to pickle
            return [type(value), value.__reduce_ex__(2)[1:3]]
        except TypeError, NotImplementedError, RuntimeError:
            return [type(value)]


def _attributes(value: Any) -> list[tuple[str, Any]]:
    return [
        (key, item)
        for key, item in vars(value).items()
        if key not in _IGNORED and not (_GENERATED.fullmatch(key) and _is_from_pyg(item))
    ]


def _is_from_pyg(function: Any) -> bool:
    module = str(getattr(function, "__module__", ""))
    return module.startswith("torch_geometric.") or module.endswith(PYG_GENERATED_MODULES)


def _names(code: CodeType) -> list[str]:
    nested = (name for const in code.co_consts if isinstance(const, CodeType) for name in _names(const))
    return [*code.co_names, *nested]
