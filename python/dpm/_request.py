"""The requests of libdpm's nonblocking calls."""
from __future__ import annotations

import contextlib
import time
from collections.abc import Callable, Generator, Iterator
from typing import Any, Generic, Optional, TypeVar

from mpi4py import MPI

from . import _leaving
from ._calls import call, output

T = TypeVar("T")

#: By their ids: all that may be pending. libdpm writes to a request's outputs even if the program has dropped it.
_started: dict[int, Request[Any]] = {}


def _pauses() -> Iterator[float]:
    pause = 50e-6
    while True:
        yield pause
        pause = min(pause * 1.25, 2e-3)


class Request(MPI.Request, Generic[T]):
    """An MPI.Request that gives a value. It can be awaited, and mixes with others in MPI.Request.Waitany.

    wait() and test() give the value, or raise the call's error, as often as they are called.
    """

    _value: Callable[[], T]
    _is_cancellable: bool
    _error: Optional[MPI.Exception] = None

    def test(self, status: Optional[MPI.Status] = None) -> tuple[bool, Optional[T]]:
        """(True, the value) if the call is complete, else (False, None)."""
        return (True, self._value()) if self._is_complete(status) else (False, None)

    def wait(self, status: Optional[MPI.Status] = None, *, timeout: Optional[float] = None) -> T:
        """Ctrl-C interrupts this, unlike Wait(). After that or a TimeoutError, the call is still pending."""
        start, pauses = time.monotonic(), _pauses()
        while not self._is_complete(status):
            if timeout is not None and time.monotonic() - start >= timeout:
                raise TimeoutError(f"the request is not complete after {timeout} s")
            time.sleep(next(pauses))
        return self._value()

    def cancel(self) -> None:
        """Asks a spawn, an accept, a connect or a wait for a job to end. Wait for the request afterwards."""
        if self:
            self.Cancel()

    def __await__(self) -> Generator[Any, None, T]:
        """If the awaiting task is cancelled, the call is still pending."""
        import asyncio
        pauses = _pauses()
        while not self._is_complete(None):
            yield from asyncio.sleep(next(pauses)).__await__()
        return self._value()

    def _is_complete(self, status: Optional[MPI.Status]) -> bool:
        try:
            if self and not self.Test(status):
                return False
        except MPI.Exception as error:
            self._error = error
        if self._error is not None:
            raise self._error
        return True


def start(function: str, *arguments: object, value: Callable[[], T], is_cancellable: bool = False) -> Request[T]:
    """Calls a function whose last parameter is a request. `value` reads its outputs, and so keeps them alive."""
    _leaving.arm()
    for key, earlier in _started.copy().items():
        if not earlier:
            _started.pop(key, None)
    request: Request[T] = Request()
    request._value, request._is_cancellable = value, is_cancellable
    try:
        call(function, *arguments, output(request))
    finally:
        _started[id(request)] = request  # even if Ctrl-C has come during the call
    return request


def _cancel_pending() -> None:
    """MPI_Finalize must find no spawn or meeting under way, as Ctrl-C or another exception may leave one."""
    pending = [request for request in _started.copy().values() if request and request._is_cancellable]
    for request in pending:
        request.Cancel()
    for request in pending:
        with contextlib.suppress(MPI.Exception):
            request.Wait()


_leaving.on_leaving(_cancel_pending)
