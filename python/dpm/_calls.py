"""Calls libdpm's C functions with mpi4py's objects."""
from __future__ import annotations

import ctypes
from typing import Any, Union

from mpi4py import MPI

from ._library import library

Handle = Union[MPI.Comm, MPI.Group, MPI.Info, MPI.Request]

#: A handle is an int in MPICH, and a pointer in Open MPI and in the standard ABI.
HandleType: Any = ctypes.c_int if MPI._sizeof(MPI.Comm) == ctypes.sizeof(ctypes.c_int) else ctypes.c_void_p


def handle(value: Handle) -> Any:
    """The C handle inside the object, as an input."""
    return HandleType.from_address(MPI._addressof(value))


def output(value: Handle) -> ctypes.c_void_p:
    """Where C is to write the object's handle."""
    return ctypes.c_void_p(MPI._addressof(value))


def call(function: str, *arguments: object) -> None:
    """Raises MPI.Exception, as mpi4py's own calls do. Other threads run meanwhile."""
    code = getattr(library, function)(*arguments)
    if code != MPI.SUCCESS:
        raise MPI.Exception(code)
