"""Pickling for a process that has imported the same modules, but has run only the top of the main script.

Large buffers, such as those of NumPy arrays, stay out of the pickle. A function that the other process cannot find by
its name goes by value: a lambda, a nested function, or one that was typed in or defined under the main guard.
"""
from __future__ import annotations

import functools
import importlib
import io
import marshal
import pickle
import sys
from collections.abc import Container
from types import CellType, CodeType, FunctionType, ModuleType
from typing import Any, Optional

#: A smaller buffer is cheaper to copy than to send as a message of its own.
_SMALLEST_SEPARATE_BUFFER = 32 << 10
_ATTRIBUTES = ("__name__", "__qualname__", "__doc__", "__module__", "__defaults__", "__kwdefaults__", "__dict__")


def dumps(value: object, main_names: Optional[Container[str]] = None) -> list[memoryview]:
    """The pickle, and then the buffers that it refers to, which are not copied.

    `main_names` are the globals that the other process has in its __main__, if those are fewer than here.
    """
    file = io.BytesIO()
    buffers: list[memoryview] = []

    def is_in_band(buffer: pickle.PickleBuffer) -> bool:
        view = buffer.raw()
        if len(view) < _SMALLEST_SEPARATE_BUFFER:
            return True
        buffers.append(view)
        return False

    pickler = _Pickler(file, 5, buffer_callback=is_in_band)
    pickler.main_names = main_names
    pickler.dump(value)
    return [memoryview(file.getvalue()), *buffers]


def loads(parts: list[memoryview]) -> Any:
    return pickle.loads(parts[0], buffers=parts[1:])


class _Pickler(pickle.Pickler):
    main_names: Optional[Container[str]]

    def reducer_override(self, value: Any) -> Any:
        if type(value) is FunctionType and not self._is_found_by_name(value):
            return self._reduce_function(value)
        if type(value) is ModuleType:
            return importlib.import_module, (value.__name__,)
        if isinstance(value, type) and self._lacks(value.__module__, value.__qualname__.partition(".")[0]):
            raise pickle.PicklingError(f"a worker cannot import the class {value.__qualname__}: define it in a module, "
                                       "or in the script above its main guard")
        return NotImplemented

    def _lacks(self, module: str, name: str) -> bool:
        return module == "__main__" and self.main_names is not None and name not in self.main_names

    def _is_found_by_name(self, function: FunctionType) -> bool:
        path = function.__qualname__.split(".")
        found: object = sys.modules.get(function.__module__)
        for name in path:
            found = getattr(found, name, None)
        return found is function and not self._lacks(function.__module__, path[0])

    def _reduce_function(self, function: FunctionType) -> tuple[Any, ...]:
        module = function.__globals__.get("__name__", "")
        # A function from exec() or runpy has globals that are no module's.
        has_module = getattr(sys.modules.get(module), "__dict__", None) is function.__globals__
        names, attributes = _names_in(function.__code__)
        variables = {name: function.__globals__[name] for name in names
                     if name in function.__globals__ and (not has_module or self._lacks(module, name))}
        cells = {index: cell.cell_contents for index, cell in enumerate(function.__closure__ or ())
                 if cell != CellType()}
        # After `import a.b`, the code names only a.
        packages = [value.__name__ for value in [*variables.values(), *cells.values()] if type(value) is ModuleType]
        submodules = []
        while packages:
            packages = [f"{package}.{name}" for package in packages for name in attributes
                        if f"{package}.{name}" in sys.modules]
            submodules += packages
        # What may refer to the function itself is in its state, which is pickled after it.
        state = (variables, cells, {name: getattr(function, name) for name in _ATTRIBUTES}, submodules)
        arguments = (marshal.dumps(function.__code__), module if has_module else None)
        return _make_function, arguments, state, None, None, _fill_function


@functools.lru_cache(maxsize=256)
def _names_in(code: CodeType) -> tuple[set[str], set[str]]:
    """The globals that the code reads, and all names that it uses, with those of the functions inside it."""
    import dis
    read = {step.argval for step in dis.get_instructions(code) if step.opname in ("LOAD_GLOBAL", "LOAD_NAME")}
    used = set(code.co_names)
    for inner in code.co_consts:
        if isinstance(inner, CodeType):
            inner_read, inner_used = _names_in(inner)
            read |= inner_read
            used |= inner_used
    return read, used


def _make_function(marshalled: bytes, module: Optional[str]) -> FunctionType:
    code = marshal.loads(marshalled)
    variables = vars(importlib.import_module(module)) if module else {"__builtins__": __builtins__}
    return FunctionType(code, variables, closure=tuple(CellType() for _ in code.co_freevars))


def _fill_function(function: FunctionType, state: tuple[Any, ...]) -> None:
    variables, cells, attributes, submodules = state
    function.__globals__.update(variables)
    for index, cell in enumerate(function.__closure__ or ()):
        if index in cells:
            cell.cell_contents = cells[index]
    for name, value in attributes.items():
        setattr(function, name, value)
    for name in submodules:
        importlib.import_module(name)
