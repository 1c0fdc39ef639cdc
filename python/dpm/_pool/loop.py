"""Runs routines that wait for libdpm's requests, on one thread that others can wake."""
from __future__ import annotations

import math
import sys
import threading
import time
from typing import Optional

from mpi4py import MPI

from .messages import Routine


class Loop:
    def __init__(self) -> None:
        #: For spawns, which must not cross the program's own calls on MPI.COMM_SELF.
        self.comm = MPI.COMM_SELF.Split()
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
        errors = {}
        try:
            indices = MPI.Request.Waitsome(self._requests, self._statuses) or []
        except MPI.Exception:
            # mpi4py drops the indices. libdpm gives those of its own requests in rising order, as the statuses.
            indices = [index for index, request in enumerate(self._requests) if not request]
            if not indices:
                raise
            errors = {index: MPI.Exception(status.Get_error()) for index, status in zip(indices, self._statuses)
                      if status.Get_error() != MPI.SUCCESS}
        for earlier, index in enumerate(indices):
            del self._requests[index - earlier]
            self.resume(self._routines.pop(index - earlier), errors.get(index))

    def wake(self) -> None:
        """From any thread: ends the current run_once, or else the next."""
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
