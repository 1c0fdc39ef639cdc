"""Ends what the program has left pending, while both Python and MPI still work."""
import atexit
from collections.abc import Callable

from mpi4py import MPI

_callbacks: list[Callable[[], None]] = []
_is_armed = False


def on_leaving(callback: Callable[[], None]) -> None:
    """For a module's top level. Callbacks run last to first, so before those of the modules that it has imported.

    Each may run more than once.
    """
    _callbacks.append(callback)


def arm() -> None:
    """Before anything is left pending. MPI is initialized by then, as it need not be at an import."""
    global _is_armed
    if _is_armed:
        return
    _is_armed = True
    # MPI_Finalize deletes these attributes first. mpi4py's own call of it comes too late for Python code.
    MPI.COMM_SELF.Set_attr(MPI.Comm.Create_keyval(delete_fn=lambda *_: _leave()), True)
    atexit.register(_leave)


def _leave() -> None:
    for callback in reversed(_callbacks):
        callback()
