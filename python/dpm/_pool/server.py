"""The program of a worker's processes: it runs the calls that its pool sends, one at a time."""
from __future__ import annotations

import signal
import sys
from collections.abc import Callable, Iterable
from typing import Any, Optional

from mpi4py import MPI

from . import messages, pickling
from .messages import Message, complete


def serve() -> None:
    # A KeyboardInterrupt would wait for MPI to return, and then hit the next task.
    signal.signal(signal.SIGINT, signal.SIG_DFL)
    pool = MPI.Comm.Get_parent()
    while _serve_one(pool):
        pass
    pool.Disconnect()


def _serve_one(pool: MPI.Intercomm) -> bool:
    """False if it was told to stop. Returning frees the call's arrays."""
    order = complete(messages.receive(pool, 0))
    if order.kind == messages.STOP:
        return False
    if order.kind & messages.CONFIRM:
        pool.Ssend(b"", 0, messages.CONFIRMATION_TAG)
    comm = MPI.COMM_WORLD.Dup() if order.kind & messages.WITH_COMM else None
    try:
        function, args, kwargs = pickling.loads(order.parts)
        value = function(*args, **kwargs) if comm is None else function(comm, *args, **kwargs)
        kind, parts = messages.RETURNED, pickling.dumps(value)
    except BaseException as error:
        kind, parts = messages.RAISED, pickling.dumps(_describe(error))
    _flush_output()
    complete(messages.send(pool, 0, Message(kind, pool.Get_rank(), parts)))
    if comm:
        comm.Free()
    return True


def _describe(error: BaseException) -> tuple[Optional[bytes], str, str]:
    """The exception's pickle if it has one, its last line, and its traceback."""
    import pickle
    import traceback
    try:
        pickled = pickle.dumps(error)
    except Exception:
        pickled = None
    assert error.__traceback__ is not None
    lines = traceback.format_exception(type(error), error, error.__traceback__.tb_next)
    place = f"in rank {MPI.COMM_WORLD.Get_rank()} of a worker" if MPI.COMM_WORLD.Get_size() > 1 else "in a worker"
    return (pickled, "".join(traceback.format_exception_only(type(error), error)).strip(),
            f"{place} on {MPI.Get_processor_name()}:\n{''.join(lines).rstrip()}")


def _flush_output() -> None:
    """The next task may get this process killed."""
    try:
        sys.stdout.flush()
    except (AttributeError, OSError, ValueError):
        pass  # a task has closed or replaced it


def run_chunk(function: Callable[..., Any], chunk: Iterable[tuple[Any, ...]]) -> list[Any]:
    return [function(*args) for args in chunk]


def initialize(initializer: Callable[..., object], args: tuple[Any, ...]) -> frozenset[str]:
    """Gives the names in __main__, which it may have added to."""
    initializer(*args)
    return frozenset(vars(sys.modules["__main__"]))
