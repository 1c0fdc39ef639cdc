"""Gives a worker its parent's main script, under another name so that what the main guard holds does not run."""
from __future__ import annotations

import importlib.util
import os
import sys
from types import ModuleType
from typing import NamedTuple, Optional

#: The name that multiprocessing gives it too, which scripts and libraries already know.
_ALIAS = "__mp_main__"

#: In a worker, while the script's top level runs.
is_importing = False


class MainModule(NamedTuple):
    argv: list[str]
    #: None if there is nothing to import, as in a notebook.
    path: Optional[str]
    #: If it was run with `python -m`.
    name: Optional[str]


def describe() -> MainModule:
    """In the parent. Also lets it unpickle the workers' objects of the script's classes."""
    main = sys.modules[_ALIAS] = sys.modules["__main__"]
    # IPython and pdb leave it without a __spec__.
    path, name = getattr(main, "__file__", None), getattr(getattr(main, "__spec__", None), "name", None)
    # A package's __main__.py seldom has a guard.
    if path is None or not os.path.isfile(path) or (name or "").rpartition(".")[2] == "__main__":
        return MainModule(sys.argv, None, None)
    return MainModule(sys.argv, os.path.abspath(path), name)


def load(main: MainModule) -> frozenset[str]:
    """In a worker. Gives the names that the script has defined."""
    global is_importing
    sys.argv = main.argv
    module = sys.modules["__main__"] = sys.modules[_ALIAS] = ModuleType(_ALIAS)
    if main.path is None:
        return frozenset(vars(module))
    module.__file__ = main.path
    if main.name is not None:
        module.__package__ = main.name.rpartition(".")[0]
        module.__spec__ = importlib.util.find_spec(main.name)
    with open(main.path, "rb") as file:
        code = compile(file.read(), main.path, "exec", dont_inherit=True)
    is_importing = True
    try:
        exec(code, vars(module))
    finally:
        is_importing = False
    return frozenset(vars(module))
