"""The requests of libdpm's nonblocking calls."""
from __future__ import annotations

import time
from collections.abc import Callable, Generator, Iterator
from typing import Any, Generic, Optional, TypeVar

from mpi4py import MPI

from ._calls import call, output

T = TypeVar("T")

#: libdpm may still write to the outputs of a request that the program has dropped.
_outputs_of_abandoned: list[object] = []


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
        """Asks an accept, a connect or a wait for a job to end. Wait for the request afterwards."""
        if self:
            self.Cancel()

    def __await__(self) -> Generator[Any, None, T]:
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

    def __del__(self) -> None:
        if self:
            _outputs_of_abandoned.append(self._value)


def start(function: str, *arguments: object, value: Callable[[], T]) -> Request[T]:
    """Calls a function whose last parameter is a request. `value` reads its outputs, and so keeps them alive."""
    request: Request[T] = Request()
    request._value = value
    call(function, *arguments, output(request))
    return request
