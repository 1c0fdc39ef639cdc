"""A submitted call, from the queue to its future."""
from __future__ import annotations

from collections.abc import Callable
from concurrent.futures import Future
from typing import Any, NamedTuple, Optional


class Options(NamedTuple):
    ranks: Optional[int]
    time_limit: Optional[float]
    retries: int
    retry_on: tuple[type[BaseException], ...]


class Task:
    __slots__ = ("future", "call", "options", "size", "retries", "_is_running")

    def __init__(self, function: Callable[..., Any], args: Any, kwargs: Any, options: Options) -> None:
        self.future: Future[Any] = Future()
        self.call = (function, args, kwargs)
        self.options = options
        #: Of the worker that it needs.
        self.size = options.ranks or 1
        #: Those that are left.
        self.retries = options.retries
        self._is_running = False

    def begin(self) -> bool:
        """For a task that leaves the queue: False if it was cancelled. Otherwise it no longer can be."""
        self._is_running = self._is_running or self.future.set_running_or_notify_cancel()
        return self._is_running

    def use_retry(self, error: BaseException) -> bool:
        if self.retries == 0 or not isinstance(error, self.options.retry_on):
            return False
        self.retries -= 1
        return True
