"""A concurrent.futures.Executor whose workers are MPI processes, on any host of the allocation, that may die."""
from __future__ import annotations

import functools
import itertools
import operator
import sys
import threading
import weakref
from collections.abc import Callable, Iterable, Iterator, Mapping
from concurrent.futures import Executor, Future
from types import TracebackType
from typing import Any, Optional, Protocol, TypeVar, Union, overload

from mpi4py import MPI

from . import _leaving
from ._dynamic import as_info
from ._pool import main_module, server
from ._pool.errors import BrokenPool, RemoteTraceback, TaskTimeout, WorkerDied
from ._pool.scheduler import Launch, Scheduler
from ._pool.task import Options, Task
from ._pool.worker import interpreter_arguments

__all__ = ["PoolExecutor", "ParallelExecutor", "WorkerDied", "TaskTimeout", "BrokenPool", "RemoteTraceback"]

T = TypeVar("T")
PoolT = TypeVar("PoolT", bound="PoolExecutor")
_Errors = tuple[type[BaseException], ...]


class ParallelExecutor(Protocol):
    """The type of an executor for tasks with ranks. Each calls fn(comm, *args), and gives a list of results."""

    def submit(self, fn: Callable[..., T], /, *args: Any, **kwargs: Any) -> Future[list[T]]: ...

    def map(self, fn: Callable[..., T], *iterables: Iterable[Any], timeout: Optional[float] = None,
            chunksize: int = 1) -> Iterator[list[T]]: ...


class _Submitter(Executor):
    """Submits to a pool, with one set of options."""

    _options: Options

    def _enqueue(self, task: Task) -> None:
        raise NotImplementedError

    def submit(self, fn: Callable[..., T], /, *args: Any, **kwargs: Any) -> Future[T]:
        """Arrays among the arguments are sent from where they are, so leave them unchanged until the task is done."""
        task = Task(fn, args, kwargs, self._options)
        self._enqueue(task)
        return task.future

    def map(self, fn: Callable[..., T], *iterables: Iterable[Any], timeout: Optional[float] = None,
            chunksize: int = 1, **more: Any) -> Iterator[T]:
        """Each `chunksize` calls are one task, unless the tasks have ranks. From Python 3.14 on it takes buffersize."""
        if _count("chunksize", chunksize) == 1 or self._options.ranks is not None:
            return super().map(fn, *iterables, timeout=timeout, **more)
        calls = zip(*iterables)
        chunks = iter(lambda: tuple(itertools.islice(calls, chunksize)), ())
        results = super().map(functools.partial(server.run_chunk, fn), chunks, timeout=timeout, **more)
        return itertools.chain.from_iterable(results)


class _WithOptions(_Submitter):
    def __init__(self, pool: PoolExecutor, options: Options) -> None:
        self._pool, self._options = pool, options

    def _enqueue(self, task: Task) -> None:
        self._pool._enqueue(task)


class PoolExecutor(_Submitter):
    """Runs calls in worker processes, which it starts as tasks need them.

    A worker that dies fails only the task that it ran, with WorkerDied, and another takes its place.

    max_workers: the most processes at a time. By default, the slots that the program's own job leaves free.
    initializer: called with `initargs` in each process before its first task.
    time_limit, retries, retry_on: see options().
    info: spawn keys for the workers, such as {"host": "a,b", "env": {"OMP_NUM_THREADS": 1}}.
    warm: keep a spare worker started, so that the next is there at once.
    """

    def __init__(self, max_workers: Optional[int] = None, *, initializer: Optional[Callable[..., object]] = None,
                 initargs: Iterable[Any] = (), time_limit: Optional[float] = None, retries: int = 0,
                 retry_on: _Errors = (WorkerDied, TaskTimeout), info: Optional[Mapping[str, object]] = None,
                 warm: bool = False) -> None:
        if not MPI.Is_initialized() or MPI.Is_finalized() or MPI.Query_thread() < MPI.THREAD_MULTIPLE:
            raise RuntimeError("a pool needs MPI to be initialized with THREAD_MULTIPLE, as mpi4py does by default")
        if initializer is not None and not callable(initializer):
            raise TypeError("initializer must be callable")
        # Otherwise a resilient program's workers would be resilient too, with no world of the native MPI's.
        keys: dict[str, object] = {"dpm_resilient": False, **(info or {})}
        if "soft" in keys:
            raise ValueError("a pool sets the number of its processes itself, so it takes no soft key")
        with as_info(keys):
            pass  # a value that MPI cannot hold is reported here
        self._max_workers = _free_slots() if max_workers is None else _count("max_workers", max_workers)
        self._options = _checked(Options(None, time_limit, retries, retry_on))
        self._launch = Launch(interpreter_arguments(), keys, warm, main_module.describe(), initializer, tuple(initargs))
        self._lock = threading.RLock()
        self._scheduler: Optional[Scheduler] = None
        self._is_shut_down = False

    @property
    def max_workers(self) -> int:
        return self._max_workers

    @overload
    def options(self, *, ranks: None = None, time_limit: Optional[float] = None, retries: Optional[int] = None,
                retry_on: Optional[_Errors] = None) -> Executor: ...

    @overload
    def options(self, *, ranks: int, time_limit: Optional[float] = None, retries: Optional[int] = None,
                retry_on: Optional[_Errors] = None) -> ParallelExecutor: ...

    def options(self, *, ranks: Optional[int] = None, time_limit: Optional[float] = None, retries: Optional[int] = None,
                retry_on: Optional[_Errors] = None) -> Union[Executor, ParallelExecutor]:
        """An executor that submits to this pool, with these options in place of the pool's.

        ranks: the task runs on that many processes at once, as fn(comm, *args), with a communicator of its own. Its
            result is the list of their results, and it counts as that many workers.
        time_limit: seconds after which a running task's worker is killed. The task fails with TaskTimeout.
        retries: how many more times to run a task that has failed with one of `retry_on`.
        """
        given = Options(ranks, time_limit, retries, retry_on)  # type: ignore[arg-type]
        changes = {name: value for name, value in given._asdict().items() if value is not None}
        return _WithOptions(self, _checked(self._options._replace(**changes)))

    def resize(self, max_workers: int) -> None:
        """Returns at once. If the pool shrinks, running tasks finish first."""
        with self._lock:
            self._max_workers = _count("max_workers", max_workers)
            if self._scheduler is not None:
                self._scheduler.resize(self._max_workers)

    def shutdown(self, wait: bool = True, *, cancel_futures: bool = False) -> None:
        """Ctrl-C during the wait terminates the pool."""
        self._close(wait, cancel=cancel_futures)

    def terminate(self) -> None:
        """Cancels the waiting tasks, kills the running ones, and waits for the workers to have ended."""
        self._close(True, terminate=True)

    def __enter__(self: PoolT) -> PoolT:
        return self

    def __exit__(self, kind: Optional[type[BaseException]], error: Optional[BaseException],
                 traceback: Optional[TracebackType]) -> None:
        self._close(True, terminate=isinstance(error, KeyboardInterrupt))

    def _enqueue(self, task: Task) -> None:
        with self._lock:
            if self._is_shut_down or _schedulers.have_ended:
                raise RuntimeError("cannot schedule new futures after shutdown")
            if task.size > self._max_workers:
                raise ValueError(f"a task of {task.size} ranks does not fit a pool of {self._max_workers} workers")
            if self._scheduler is None:
                self._scheduler = _schedulers.start(self._launch, self._max_workers)
                weakref.finalize(self, self._scheduler.close).atexit = False
            if self._scheduler.defect is not None:
                raise BrokenPool.because(self._scheduler.defect)
            self._scheduler.submit(task)

    def _close(self, wait: bool, cancel: bool = False, terminate: bool = False) -> None:
        with self._lock:
            self._is_shut_down = True
        if self._scheduler is not None:
            self._scheduler.close(cancel, terminate)
            if wait:
                _join([self._scheduler])


class _Schedulers:
    """Ends the pools that the program has left open, before Python exits or MPI is finalized."""

    def __init__(self) -> None:
        self.have_ended = False
        self._all: weakref.WeakSet[Scheduler] = weakref.WeakSet()
        self._lock = threading.Lock()
        _leaving.on_leaving(self._end)

    def start(self, launch: Launch, max_workers: int) -> Scheduler:
        if main_module.is_importing:
            raise RuntimeError("each worker imports the main script, so the script must submit its tasks under "
                               "`if __name__ == \"__main__\":`")
        _leaving.arm()
        with self._lock:
            scheduler = Scheduler(launch, max_workers)
            self._all.add(scheduler)
        return scheduler

    def _end(self) -> None:
        with self._lock:
            self.have_ended = True
            schedulers = list(self._all)
        was_interrupted = isinstance(getattr(sys, "last_value", None), KeyboardInterrupt)
        for scheduler in schedulers:
            scheduler.close(terminate=was_interrupted)
        _join(schedulers)


_schedulers = _Schedulers()


def _join(schedulers: list[Scheduler]) -> None:
    try:
        for scheduler in schedulers:
            scheduler.join()
    except KeyboardInterrupt:
        for scheduler in schedulers:
            scheduler.close(terminate=True)
        for scheduler in schedulers:
            scheduler.join()
        raise


def _free_slots() -> int:
    universe: int = MPI.COMM_WORLD.Get_attr(MPI.UNIVERSE_SIZE) or 1
    return max(universe - MPI.COMM_WORLD.Get_size(), 1)


def _count(name: str, value: int, least: int = 1) -> int:
    if operator.index(value) < least:
        raise ValueError(f"{name} must be at least {least}, not {value}")
    return operator.index(value)


def _checked(options: Options) -> Options:
    ranks, time_limit, retries, retry_on = options
    if time_limit is not None and not time_limit > 0:
        raise ValueError(f"time_limit must be more than 0 seconds, not {time_limit}")
    if not isinstance(retry_on, tuple) or not all(issubclass(kind, BaseException) for kind in retry_on):
        raise TypeError("retry_on must be a tuple of exception classes")
    return Options(ranks if ranks is None else _count("ranks", ranks), time_limit, _count("retries", retries, 0),
                   retry_on)
