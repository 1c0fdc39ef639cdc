"""Handles on spawned jobs."""
from __future__ import annotations

import ctypes
import signal
from typing import Literal, NamedTuple, Optional

from mpi4py import MPI

from ._calls import call, handle
from ._request import Request, start

#: In the order of dpm.h's DPM_STATE_ constants.
_STATES: tuple[Literal["running", "exited", "killed", "lost"], ...] = ("running", "exited", "killed", "lost")
_MAX_JOB_NAME = 64


class Rank(NamedTuple):
    """One process of a job, at the time of asking. It is "lost" if the job has ended and no launcher said how."""

    host: str
    pid: int
    state: Literal["running", "exited", "killed", "lost"]
    #: Its exit status, if it has exited.
    exit_code: Optional[int]
    #: The signal, if it was killed.
    signal: Optional[int]


class Job:
    """The children of a spawn, at its root. It outlives their communicator, and dropping it leaves them alone."""

    def __init__(self, children: MPI.Intercomm) -> None:
        self._handle = ctypes.c_void_p()
        call("DPM_Comm_get_job", handle(children), ctypes.byref(self._handle))
        if not self._handle:
            raise ValueError("only the root of a spawn has a job, and only through the communicator that it gave")

    @property
    def name(self) -> str:
        """As `dpm ps` shows it."""
        return self._text("DPM_Job_get_name", _MAX_JOB_NAME)

    @property
    def size(self) -> int:
        size = ctypes.c_int()
        call("DPM_Job_size", self._handle, ctypes.byref(size))
        return size.value

    @property
    def ranks(self) -> list[Rank]:
        return [self._rank(rank) for rank in range(self.size)]

    def send_signal(self, number: int) -> None:
        """To every rank that still runs, on any host."""
        call("DPM_Job_signal", self._handle, int(number))

    def terminate(self) -> None:
        self.send_signal(signal.SIGTERM)

    def kill(self) -> None:
        self.send_signal(signal.SIGKILL)

    def iwait(self) -> Request[Optional[int]]:
        """wait() as a request, which gives None if it was cancelled."""
        unset = -1 << 31
        code = ctypes.c_int(unset)
        return start("DPM_Job_iwait", self._handle, ctypes.byref(code),
                     value=lambda: None if code.value == unset else code.value, is_cancellable=True)

    def wait(self, timeout: Optional[float] = None) -> int:
        """Waits for the last rank to end, or raises TimeoutError. Disconnect first: the children may wait for that.

        Gives what a launcher would exit with: 0, the first abort code or nonzero status, or 128 plus a signal.
        """
        request = self.iwait()
        try:
            code = request.wait(timeout=timeout)
        finally:
            request.cancel()
            request.wait()
        assert code is not None
        return code

    def poll(self) -> Optional[int]:
        """What wait() would give, or None if the job still runs."""
        request = self.iwait()
        request.cancel()
        return request.wait()

    def _text(self, function: str, room: int, *arguments: int) -> str:
        text = ctypes.create_string_buffer(room)
        call(function, self._handle, *arguments, text, ctypes.byref(ctypes.c_int()))
        return text.value.decode()

    def _rank(self, rank: int) -> Rank:
        pid, number, detail = ctypes.c_int(), ctypes.c_int(), ctypes.c_int()
        call("DPM_Job_get_pid", self._handle, rank, ctypes.byref(pid))
        call("DPM_Job_get_state", self._handle, rank, ctypes.byref(number), ctypes.byref(detail))
        state = _STATES[number.value]
        return Rank(self._text("DPM_Job_get_host", MPI.MAX_PROCESSOR_NAME, rank), pid.value, state,
                    detail.value if state == "exited" else None, detail.value if state == "killed" else None)

    def __del__(self) -> None:
        if self._handle and not MPI.Is_finalized():
            call("DPM_Job_free", ctypes.byref(self._handle))

    def __reduce__(self) -> str:
        raise TypeError("a Job cannot be copied or pickled")

    def __repr__(self) -> str:
        return f"<dpm.Job {self.name}>"
