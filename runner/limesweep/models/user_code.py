"""Importing the user's own modules, and carrying their code to other processes."""

import importlib
import sys
import sysconfig
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from operator import attrgetter
from pathlib import Path
from types import ModuleType
from typing import Any

import cloudpickle

from limesweep.errors import InputError, describe
from limesweep.forking import Lock
from limesweep.models.libraries import import_problem

IMPORT_STATE = Lock()


class Folder:
    """Modules beside a spec. They are importable only inside `importable`, so two folders never clash.

    Outside it cloudpickle cannot find them by name, and so pickles their code by value.

    Args:
        path: The folder.
    """

    def __init__(self, path: Path) -> None:
        self.path = path
        self._modules: dict[str, ModuleType] = {}

    @contextmanager
    def importable(self, wanted: str = "") -> Iterator[None]:
        """Make the folder's modules importable, and hide any others of their names, for one block.

        Args:
            wanted: A top-level module that is to come from here, even if one of its name is imported.
        """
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
        """Return whether the source of a `module`, given by its dotted name, is in the folder."""
        path = self.path.joinpath(*module.split("."))
        return path.with_suffix(".py").is_file() or (path / "__init__.py").is_file()

    def find(self, module: str, name: str, key: str) -> Any:
        """Import an object, from the folder if its module is there, and else from the installed packages.

        Args:
            module: The module's dotted name.
            name: The object's name in it, which may be dotted too.
            key: The spec's key under which it was given, for the message.
        """
        try:
            if not self.has(module):
                return attrgetter(name)(importlib.import_module(module))
            with self.importable(module.partition(".")[0]):
                return attrgetter(name)(importlib.import_module(module))
        except (Exception, SystemExit) as error:
            raise import_problem(error) or InputError(
                f"{key}: cannot import {name} from {module} (looked in {self.path}, then among installed "
                f"packages). {describe(error)}"
            ) from error

    def _holds(self, name: str) -> bool:
        """Whether an imported module came from this folder."""
        if name in self._modules:
            return True
        top = name.partition(".")[0]
        spec = getattr(sys.modules.get(top), "__spec__", None)
        if spec is None:
            return False
        places = [spec.origin, *(spec.submodule_search_locations or ())]
        return str(self.path / f"{top}.py") in places or str(self.path / top) in places


def _forget_bytecode(module: ModuleType) -> None:
    """Python's cache misses an edit of the same length within the same second."""
    if cached := getattr(module.__spec__, "cached", None):
        with suppress(OSError):
            Path(cached).unlink()


class SpecFunction:
    """A function that a spec names, imported together with the modules beside it.

    Args:
        reference: Its name, as `module:name`.
        folder: The spec's folder. The working directory and the installed packages are tried next.
        key: The spec's key under which it was given, for messages.
    """

    def __init__(self, reference: str, folder: Path, key: str = "model.function") -> None:
        self.reference, self.key = reference, key
        module, _, name = reference.partition(":")
        self.folder = Folder(folder)
        working_directory = Folder(Path.cwd())
        if not self.folder.has(module) and working_directory.has(module):
            self.folder = working_directory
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
    """Return what to pickle for a worker. One that sees the same files imports a spec's function itself.

    Args:
        source: A model, or a user's method.
        with_module: Whether to send the code of a spec's function, for a worker that lacks its files.
    """
    if isinstance(source, SpecFunction) and not with_module:
        return _ImportedOnArrival(source)
    return source


def pickle_with_code(model: object) -> bytes:
    """Pickle an object with the code of modules that are not installed, which another machine would lack.

    Args:
        model: A model, a user's method, or something that holds one.
    """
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
    found = []
    for name, module in list(sys.modules.items()):
        if type(module) is not ModuleType or module.__name__ != name:  # a lazy stand-in, or an alias
            continue
        if name.partition(".")[0] in ("limesweep", "__main__"):
            continue
        file = str(vars(module).get("__file__"))
        if file.endswith(".py") and not file.startswith(standard_library) and "-packages" not in file:
            found.append(module)
    return found
