"""A pool's end of one worker: a job of one rank or several."""
from __future__ import annotations

import math
import pickle
import signal
import sys
from collections.abc import Mapping
from typing import Any, Optional

from mpi4py import MPI

from .._dynamic import idisconnect, ispawn
from .._job import Job
from .._request import Request
from . import messages, pickling
from .errors import RemoteTraceback, WorkerDied
from .messages import Message, Routine

_SCRIPT = "import sys; sys.path[:] = sys.argv[1:]; from dpm._pool.server import serve; serve()"


def interpreter_arguments() -> list[str]:
    """With which sys.executable becomes a worker that has this one's flags and module path."""
    import subprocess  # which the workers are spared
    flags: list[str] = subprocess._args_from_interpreter_flags()  # type: ignore[attr-defined]
    return [*flags, "-c", _SCRIPT, *map(str, sys.path)]


def exception_in(reply: Message) -> BaseException:
    """What a reply of the kind RAISED carries. One that cannot be rebuilt here becomes a RuntimeError."""
    pickled, summary, traceback = pickling.loads(reply.parts)
    error: BaseException
    try:
        error = pickle.loads(pickled)
    except Exception:
        error = RuntimeError(summary)
    error.__cause__ = RemoteTraceback(traceback)
    return error


class Worker:
    """Its routines raise MPI.Exception if the job has failed."""

    def __init__(self, size: int) -> None:
        self.size = size
        #: The globals of its main module, once it has imported that.
        self.main_names: frozenset[str] = frozenset()
        #: The time.monotonic() at which it is to be killed.
        self.deadline = math.inf
        self.is_killed = False
        #: The spawn, while it is pending.
        self.spawning: Optional[Request[MPI.Intercomm]] = None
        self._comm = MPI.Intercomm()
        self._job: Optional[Job] = None
        self._confirmation: Optional[MPI.Request] = None

    def start(self, arguments: list[str], keys: Mapping[str, object], warm: bool,
              comm: MPI.Intracomm) -> Routine[bool]:
        """False if it has been killed meanwhile."""
        self.spawning = ispawn(sys.executable, arguments, self.size, keys, warm=warm, comm=comm)
        try:
            yield self.spawning
            self._comm = self.spawning.wait()
        finally:
            self.spawning = None
        self.deadline = math.inf
        if self._comm:
            self._job = Job(self._comm)
        if self.is_killed:
            self.kill()
        return not self.is_killed

    def pack(self, function: Any, args: Any = (), kwargs: Any = None) -> list[memoryview]:
        return pickling.dumps((function, args, kwargs or {}), self.main_names)

    def send(self, kind: int, parts: list[memoryview]) -> Routine[None]:
        """To every rank. With CONFIRM, has_begun() will know whether the call got there."""
        if kind & messages.CONFIRM:
            self._confirmation = self._comm.Irecv(bytearray(), 0, messages.CONFIRMATION_TAG)
        for rank in range(self.size):
            yield from messages.send(self._comm, rank, Message(kind, 0, parts))
            kind &= ~messages.CONFIRM

    def receive(self) -> Routine[Message]:
        """The next reply of any rank."""
        return messages.receive(self._comm, 0 if self.size == 1 else MPI.ANY_SOURCE)

    def gather(self) -> Routine[list[Message]]:
        """The ranks' replies as they come, up to the first that has raised."""
        replies = [(yield from self.receive())]
        while len(replies) < self.size and replies[-1].kind != messages.RAISED:
            replies.append((yield from self.receive()))
        return replies

    def has_begun(self) -> bool:
        """Once the last call has been answered or the job has ended: False if the call is sure not to have run."""
        confirmation, self._confirmation = self._confirmation, None
        try:
            return confirmation is None or confirmation.Wait()
        except MPI.Exception:
            return False

    def kill(self) -> None:
        self.is_killed = True
        if self.spawning is not None:
            self.spawning.cancel()
        if self._job is not None:
            self._job.kill()

    def disconnect(self) -> Routine[None]:
        """Tells it to stop, if it lives. Its slots are free afterwards."""
        if not self._comm:
            return
        try:
            yield from self.send(messages.STOP, [memoryview(b"")])
        except MPI.Exception:
            pass
        yield idisconnect(self._comm)

    def await_end(self) -> Routine[Optional[WorkerDied]]:
        """Gives how it ended, if it ever ran."""
        if self._job is None:
            return None
        ending = self._job.iwait()
        yield ending
        code, ranks = ending.wait(), self._job.ranks
        hosts = ", ".join(dict.fromkeys(rank.host for rank in ranks))
        who = f"the worker (process {ranks[0].pid} on {hosts})" if self.size == 1 else f"a worker's rank on {hosts}"
        # Once one rank has failed, the others get SIGKILL. The job's code is the first one's.
        for rank in ranks:
            if rank.signal is not None and (rank.signal != signal.SIGKILL or code == 128 + signal.SIGKILL):
                number: Any = next((known for known in signal.Signals if known == rank.signal), rank.signal)
                return WorkerDied(f"{who} was killed by {getattr(number, 'name', f'signal {number}')}", signal=number)
        if all(rank.state == "lost" for rank in ranks):
            return WorkerDied(f"{who} was lost")
        if self.size == 1 and ranks[0].exit_code is not None:
            code = ranks[0].exit_code
        return WorkerDied(f"{who} ended with code {code}", exit_code=code)
