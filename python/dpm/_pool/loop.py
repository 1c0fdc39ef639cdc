"""Runs routines that wait for libdpm's requests, on one thread that others can wake."""
from __future__ import annotations

import contextlib
import math
import sys
import threading
import time
from typing import Optional

from mpi4py import MPI

from .. import _failures
from .messages import Routine


def _is_interruption(code: int) -> bool:
    return MPI.Get_error_class(code) == _failures.ERR_PROC_FAILED_PENDING


class Loop:
    def __init__(self) -> None:
        #: For spawns, which must not cross the program's own calls on MPI.COMM_SELF.
        self.comm = MPI.Intracomm(MPI.COMM_SELF.Split())
        self.comm.Set_errhandler(MPI.ERRORS_RETURN)
        # libdpm sleeps in a wait only if all of its requests are its own. So the wake-ups go over a communicator that
        # has come out of a spawn, of no processes.
        nobody = self.comm.Spawn(sys.executable, maxprocs=0)
        self._bell = nobody.Merge()
        nobody.Free()
        self._is_rung = False
        self._requests: list[MPI.Request] = []
        self._routines: list[Routine[None]] = []
        self._statuses: list[MPI.Status] = []
        #: Guards the two below, and the sending of wake-ups.
        self._alarm = threading.Condition()
        self._alarm_time = math.inf
        self._is_closed = False
        self._alarm_thread = threading.Thread(target=self._keep_time, name="dpm.futures alarm", daemon=True)
        self._alarm_thread.start()
        self.resume(self._listen())

    def resume(self, routine: Routine[None], error: Optional[MPI.Exception] = None) -> None:
        """Runs a new or suspended routine until it waits."""
        try:
            request = next(routine) if error is None else routine.throw(error)
        except StopIteration:
            return
        if request is not None:
            self._requests.append(request)
            self._routines.append(routine)

    def run_once(self) -> None:
        """Waits for a wake-up or for some requests, and resumes their routines."""
        errors: dict[int, Optional[MPI.Exception]] = {}
        try:
            indices = MPI.Request.Waitsome(self._requests, self._statuses) or []
        except MPI.Exception:
            errors = {**self._outcomes_of_completed(), **self._give_up_interrupted()}
            if not errors:
                raise
            indices = sorted(errors)
        for earlier, index in enumerate(indices):
            del self._requests[index - earlier]
            self.resume(self._routines.pop(index - earlier), errors.get(index))

    def wake(self) -> None:
        """From any thread: ends the current run_once, or else the next."""
        if self._is_rung:
            return
        with self._alarm:
            if not self._is_rung and not self._is_closed:
                self._is_rung = True
                self._bell.Send(b"", 0)

    def wake_at(self, moment: float) -> None:
        """At that time.monotonic(), in place of the last that was given."""
        with self._alarm:
            self._alarm_time = moment
            self._alarm.notify()

    def close(self) -> None:
        """Waits for the routines that still wait."""
        with self._alarm:
            self.wake()
            self._is_closed = True
            self._alarm.notify()
        self._alarm_thread.join()
        while self._requests:
            self.run_once()
        self._bell.Free()
        self.comm.Free()

    def _outcomes_of_completed(self) -> dict[int, Optional[MPI.Exception]]:
        """By index, after a Waitsome that has raised. mpi4py drops the indices, which libdpm gives in order."""
        indices = [index for index, request in enumerate(self._requests) if not request]
        codes = (status.Get_error() for status in self._statuses if not _is_interruption(status.Get_error()))
        return {index: None if code == MPI.SUCCESS else MPI.Exception(code) for index, code in zip(indices, codes)}

    def _give_up_interrupted(self) -> dict[int, MPI.Exception]:
        """Under ULFM, a failure leaves a wildcard receive pending. A worker fails as a whole, so nothing will come."""
        errors = {}
        for index, request in enumerate(self._requests):
            try:
                request.Get_status()
            except MPI.Exception as error:
                if _is_interruption(error.Get_error_code()):
                    errors[index] = error
                    request.Cancel()
                    with contextlib.suppress(MPI.Exception):
                        request.Wait()
        return errors

    def _listen(self) -> Routine[None]:
        while not self._is_closed:
            yield self._bell.Irecv(bytearray(), 0)
            self._is_rung = False

    def _keep_time(self) -> None:
        with self._alarm:
            while not self._is_closed:
                remaining = self._alarm_time - time.monotonic()
                if remaining > 0:
                    self._alarm.wait(min(remaining, threading.TIMEOUT_MAX))
                else:
                    self._alarm_time = math.inf
                    self.wake()
