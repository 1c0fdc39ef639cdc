"""How a task or a pool fails."""
from __future__ import annotations

from concurrent.futures import BrokenExecutor
from typing import Optional

from mpi4py import MPI


def summary_of(error: BaseException) -> str:
    """An MPI error's text begins with a call of the pool's own, which would tell its user nothing."""
    return str(error).split(": ", 1)[-1] if isinstance(error, MPI.Exception) else f"{type(error).__name__}: {error}"


class WorkerDied(RuntimeError):
    """The worker ended while it ran this task. The pool and its other tasks go on."""

    def __init__(self, message: str, signal: Optional[int] = None, exit_code: Optional[int] = None) -> None:
        super().__init__(message)
        #: The signal that killed it, if one did.
        self.signal = signal
        #: Else its exit status, or the code that it gave to MPI_Abort. Both are None if its host was lost.
        self.exit_code = exit_code


class TaskTimeout(TimeoutError):
    """The task ran past its time limit, and its worker was killed."""


class BrokenPool(BrokenExecutor):
    """No worker could be started for this task. Its __cause__ says why."""

    @classmethod
    def because(cls, cause: BaseException) -> BrokenPool:
        error = cls(f"the pool has no worker for the task: {summary_of(cause)}")
        error.__cause__ = cause
        return error


class RemoteTraceback(Exception):
    """The __cause__ of a task's exception: where in the worker that was raised."""


for _public in (WorkerDied, TaskTimeout, BrokenPool, RemoteTraceback):
    _public.__module__ = "dpm.futures"
