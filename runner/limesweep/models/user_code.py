"""Importing the user's own modules, and carrying their code to other processes."""

import importlib
import sys
import sysconfig
import threading
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext, suppress
from functools import reduce
from pathlib import Path
from types import ModuleType
from typing import Any

import cloudpickle

from limesweep.errors import InputError, describe
from limesweep.models.libraries import import_problem

IMPORT_STATE = threading.RLock()


class Folder:
    """Modules beside a spec. They are importable only inside `importable`, so two folders never clash.

    Outside it cloudpickle cannot find them by name, and so pickles their code by value.
    """

    def __init__(self, path: Path) -> None:
        self.path = path
        self._modules: dict[str, ModuleType] = {}

    @contextmanager
    def importable(self, wanted: str = "") -> Iterator[None]:
        with IMPORT_STATE:
            names = set(self._modules)
            if wanted:
                importlib.invalidate_caches()
                names.update(name for name in sys.modules if name.partition(".")[0] == wanted)
            hidden = {name: sys.modules.pop(name) for name in names if name in sys.modules}
            before = set(sys.modules)
            sys.modules.update(self._modules)
            sys.path.insert(0, str(self.path))
            try:
                yield
            finally:
                own = [name for name in sys.modules.keys() - before if self._holds(name)]
                for name in set(own) - self._modules.keys():
                    _forget_bytecode(sys.modules[name])
                self._modules = {name: sys.modules.pop(name) for name in own}
                sys.path.remove(str(self.path))
                sys.modules.update(hidden)

    def has(self, module: str) -> bool:
        path = self.path.joinpath(*module.split("."))
        return path.with_suffix(".py").is_file() or (path / "__init__.py").is_file()

    def find(self, module: str, name: str, key: str) -> Any:
        try:
            with self.importable(module.partition(".")[0]) if self.has(module) else nullcontext():
                return reduce(getattr, name.split("."), importlib.import_module(module))
        except (Exception, SystemExit) as error:
            raise import_problem(error) or InputError(
                f"{key}: cannot import {name} from {module} (looked in {self.path}, then among installed "
                f"packages). {describe(error)}"
            ) from error

    def _holds(self, name: str) -> bool:
        if name in self._modules:
            return True
        top = name.partition(".")[0]
        spec = getattr(sys.modules.get(top), "__spec__", None)
        places = [spec.origin, *(spec.submodule_search_locations or ())] if spec else []
        return not {str(self.path / f"{top}.py"), str(self.path / top)}.isdisjoint(places)


def _forget_bytecode(module: ModuleType) -> None:
    """Python's cache misses an edit of the same length within the same second."""
    if cached := getattr(module.__spec__, "cached", None):
        with suppress(OSError):
            Path(cached).unlink()


class SpecFunction:
    """A spec's `module:name`, given under `key`."""

    def __init__(self, reference: str, folder: Path, key: str = "model.function") -> None:
        self.reference, self.key = reference, key
        module, _, name = reference.partition(":")
        homes = (Folder(folder), Folder(Path.cwd()))
        self.folder = next((home for home in homes if home.has(module)), homes[0])
        self.__wrapped__ = self.folder.find(module, name, key)
        if not callable(self.__wrapped__):
            raise InputError(f"{key}: {reference} is not a function.")

    def __call__(self, *args: Any, **kwargs: Any) -> Any:
        with self.folder.importable():  # it may import a sibling only when it is called
            return self.__wrapped__(*args, **kwargs)


class _ImportedOnArrival:
    """Unpickles as a SpecFunction that is imported afresh."""

    def __init__(self, function: SpecFunction) -> None:
        self._arguments = (function.reference, function.folder.path, function.key)

    def __reduce__(self) -> tuple[Any, ...]:
        return SpecFunction, self._arguments


def portable(source: Any, with_module: bool) -> Any:
    """What to pickle for a worker. One that sees the same files imports a spec's function by its name."""
    return _ImportedOnArrival(source) if isinstance(source, SpecFunction) and not with_module else source


def pickle_with_code(model: object) -> bytes:
    """Includes the code of modules that are not installed, which another machine would not have."""
    with IMPORT_STATE:
        registered = cloudpickle.list_registry_pickle_by_value()
        modules = [module for module in _uninstalled_modules() if module.__name__ not in registered]
        for module in modules:
            cloudpickle.register_pickle_by_value(module)
        try:
            return cloudpickle.dumps(model)
        except Exception:  # such a module holds a lock or a connection; its name may still do
            pass
        finally:
            for module in modules:
                cloudpickle.unregister_pickle_by_value(module)
    try:
        return cloudpickle.dumps(model)
    except Exception as error:
        raise InputError(f"The model cannot be pickled, which workers need. {describe(error)}") from error


def _uninstalled_modules() -> list[ModuleType]:
    standard_library = sysconfig.get_path("stdlib")
    return [
        module
        for name, module in list(sys.modules.items())
        if type(module) is ModuleType
        and module.__name__ == name
        and name.partition(".")[0] not in ("limesweep", "__main__")
        and (file := str(vars(module).get("__file__"))).endswith(".py")
        and not file.startswith(standard_library)
        and "-packages" not in file
    ]
