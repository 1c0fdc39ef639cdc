"""Gives tasks to workers in the order of their submission, and starts and stops workers to suit."""
from __future__ import annotations

import logging
import math
import os
import threading
import time
from collections import Counter, deque
from collections.abc import Callable, Iterable, Mapping
from typing import Any, NamedTuple, Optional, Union

from mpi4py import MPI

from . import main_module, messages, pickling, server
from .errors import BrokenPool, TaskTimeout, summary_of
from .loop import Loop
from .messages import Message, Routine
from .task import Task
from .worker import Worker, exception_in

#: Seconds for a worker to end by itself when it should, or for its other ranks to return once one has raised.
_GRACE = 2.0
#: This many starts must fail in a row, with no other worker to do the work, before the tasks do.
_START_ATTEMPTS = 3
#: Seconds before the pool tries to grow again after a start has failed: at first, and at most.
_SHORTEST_BACKOFF, _LONGEST_BACKOFF = 1.0, 60.0
#: What a routine raises if it cannot go on with a worker. The last two say that there is no room for a reply.
_BROKEN_OFF = (MPI.Exception, MemoryError, OSError)


class Launch(NamedTuple):
    """How to start a worker."""

    arguments: list[str]
    keys: Mapping[str, object]
    warm: bool
    main: main_module.MainModule
    initializer: Optional[Callable[..., object]]
    initargs: tuple[Any, ...]


class Scheduler:
    """The public methods are for any thread. All else runs on the scheduler's own."""

    def __init__(self, launch: Launch, max_ranks: int) -> None:
        self._launch = launch
        self._loop = Loop()
        self._max_ranks = max_ranks
        self._queue: deque[Task] = deque()
        #: Whether a new task could get anywhere before a worker is heard from.
        self._wants_tasks = True
        self._is_closing = False
        self._is_terminating = False
        #: Why no worker will ever start.
        self.defect: Optional[BaseException] = None

        #: Until their processes have ended. The four below tell what they are doing.
        self._workers: dict[Worker, Routine[None]] = {}
        self._starting: set[Worker] = set()
        self._idle: dict[Worker, None] = {}  # in the order in which they fell idle
        self._busy: dict[Worker, Task] = {}
        self._leaving: set[Worker] = set()
        #: The ranks that hold slots.
        self._ranks = 0
        #: Each with its ranks' replies, or its error. They wait here until their workers have their next tasks.
        self._finished: deque[tuple[Task, Union[list[Message], BaseException]]] = deque()

        #: Until one worker is ready, only as many start as this host has processors for. So the first result does not
        #: wait for a crowd, and a fault of the script's shows before the whole allocation has met it.
        self._most_starts: float = len(os.sched_getaffinity(0))
        #: The most ranks that there seems to be room for, since a start has failed, and when to try for more.
        self._ceiling = math.inf
        self._ceiling_expiry = math.inf
        self._backoff = _SHORTEST_BACKOFF
        self._failed_starts = 0
        self._has_warned = False
        self._next_deadline = math.inf

        self._has_ended = threading.Event()
        self._thread = threading.Thread(target=self._run, name="dpm.futures scheduler", daemon=True)
        self._thread.start()

    def submit(self, task: Task) -> None:
        self._queue.append(task)
        if self._wants_tasks:
            self._loop.wake()

    def resize(self, max_ranks: int) -> None:
        self._max_ranks = max_ranks
        self._loop.wake()

    def close(self, cancel: bool = False, terminate: bool = False) -> None:
        """No task comes after this. `cancel` is for those that have not begun, and `terminate` kills the others."""
        self._is_closing = True
        self._is_terminating |= terminate
        if cancel or terminate:
            for task in self._queue.copy():
                task.future.cancel()
        self._loop.wake()

    def join(self) -> None:
        """After close(). It may be interrupted, and called again."""
        if threading.current_thread() is self._thread:
            raise RuntimeError("a future's callback cannot wait for its own pool")
        self._has_ended.wait()

    def _run(self) -> None:
        try:
            while self._take_turn():
                self._loop.run_once()
            self._loop.close()
        except BaseException as error:
            self._abandon(error)
            raise
        finally:
            self._has_ended.set()

    def _take_turn(self) -> bool:
        """False when all is done."""
        # Read and set before the queue is looked at, so that no task is overlooked.
        is_closing = self._is_closing
        self._wants_tasks = True
        if self.defect is not None:
            self._fail_queued(self.defect)
        if self._is_terminating:
            self._terminate()
        if self._next_deadline < math.inf and self._next_deadline <= time.monotonic():
            self._enforce_deadlines()
        self._use_idle_workers()
        if self._queue and not self._idle and (self._ranks >= max(self._limit(), 1)
                                               or len(self._starting) >= self._most_starts):
            self._wants_tasks = False
        elif self._queue:
            self._start_workers()
        while self._finished:
            self._settle(*self._finished.popleft())
        while self._idle and (self._ranks - self._size_of(self._leaving) > self._max_ranks
                              or is_closing and not self._queue):
            self._dismiss(next(iter(self._idle)))
        if is_closing and not self._queue:
            self._give_up_slow_spawns()
        return not is_closing or bool(self._queue or self._workers)

    # Matching tasks and workers

    def _limit(self) -> float:
        return min(self._max_ranks, self._ceiling)

    @staticmethod
    def _size_of(workers: Iterable[Worker]) -> int:
        return sum(worker.size for worker in workers)

    def _use_idle_workers(self) -> None:
        while self._queue:
            if self._queue[0].future.cancelled():
                self._queue.popleft().begin()
                continue
            worker = next((worker for worker in reversed(self._idle) if self._may_take_next(worker)), None)
            if worker is None:
                return
            self._rouse(worker)

    def _may_take_next(self, worker: Worker) -> bool:
        # After a shrink, a task that is wider than the pool runs alone.
        return (bool(self._queue) and self._queue[0].size == worker.size and not self._is_terminating
                and (self._ranks <= self._max_ranks
                     or self._ranks - self._size_of(self._leaving) <= max(self._max_ranks, worker.size)))

    def _start_workers(self) -> None:
        """One for each task at the front of the queue that no worker is free for or on the way to."""
        unclaimed = Counter(worker.size for worker in [*self._starting, *self._idle])
        index = 0
        while index < len(self._queue) and len(self._starting) < self._most_starts:
            task = self._queue[index]
            index += 1
            if unclaimed[task.size] > 0:
                unclaimed[task.size] -= 1
            elif task.future.cancelled():
                continue
            elif self._ranks + task.size > max(self._limit(), task.size):
                return self._make_room(task.size, unclaimed)
            else:
                self._start(Worker(task.size))

    def _make_room(self, size: int, unclaimed: Counter[int]) -> None:
        """Dismisses idle workers that no earlier task needs, if that will do."""
        excess = self._ranks - self._size_of(self._leaving) + size - max(self._limit(), size)
        spare = []
        for worker in self._idle:
            if excess > 0 and unclaimed[worker.size] > 0:
                unclaimed[worker.size] -= 1
                excess -= worker.size
                spare.append(worker)
        if excess <= 0:
            for worker in spare:
                self._dismiss(worker)

    def _start(self, worker: Worker) -> None:
        self._starting.add(worker)
        self._ranks += worker.size
        self._workers[worker] = self._live(worker)
        self._loop.resume(self._workers[worker])

    def _rouse(self, worker: Worker) -> None:
        del self._idle[worker]
        self._loop.resume(self._workers[worker])

    def _dismiss(self, worker: Worker) -> None:
        self._leaving.add(worker)
        self._rouse(worker)

    # A worker's life

    def _live(self, worker: Worker) -> Routine[None]:
        failure = None
        try:
            if (yield from self._set_up(worker)):
                yield from self._work(worker)
        except _BROKEN_OFF as error:
            failure = error.with_traceback(None)
        if failure is None and not worker.is_killed:
            yield from self._retire(worker)
        else:
            yield from self._clear_up_after(worker, failure)
        del self._workers[worker]

    def _set_up(self, worker: Worker) -> Routine[bool]:
        """False if it has been killed, or if the user's code has failed, as it then would in every worker."""
        launch = self._launch
        if not (yield from worker.start(launch.arguments, launch.keys, launch.warm, self._loop.comm)):
            return False
        calls: list[tuple[Any, Any]] = [(main_module.load, (launch.main,))]
        if launch.initializer is not None:
            calls.append((server.initialize, (launch.initializer, launch.initargs)))
        for function, args in calls:
            try:
                parts = worker.pack(function, args)
            except Exception as error:
                self.defect = error
                return False
            yield from worker.send(messages.CALL, parts)
            replies = yield from worker.gather()
            if replies[-1].kind == messages.RAISED:
                self.defect = exception_in(replies[-1])
                yield from self._await_stragglers(worker, replies)
                return False
            worker.main_names = pickling.loads(replies[0].parts)
        self._starting.remove(worker)
        self._failed_starts, self._backoff, self._most_starts = 0, _SHORTEST_BACKOFF, math.inf
        return True

    def _work(self, worker: Worker) -> Routine[None]:
        has_waited = False
        while worker not in self._leaving and not worker.is_killed:
            if not self._may_take_next(worker):
                self._idle[worker] = None
                yield None
                has_waited = True
            elif (yield from self._run_task(worker, self._queue.popleft(), has_waited)):
                has_waited = False

    def _run_task(self, worker: Worker, task: Task, has_waited: bool) -> Routine[bool]:
        """False if the worker never heard of it."""
        if not task.begin():
            return False
        try:
            parts = worker.pack(*task.call)
        except Exception as error:
            self._finished.append((task, error))
            return False
        self._busy[worker] = task
        if task.options.time_limit is not None:
            self._kill_after(worker, task.options.time_limit)
        # Nobody watches an idle worker. If it has died, that must not cost this task its result or a retry.
        kind = messages.CALL | (messages.CONFIRM if has_waited else 0)
        yield from worker.send(kind | (messages.WITH_COMM if task.options.ranks else 0), parts)
        replies = yield from worker.gather()
        if has_waited:
            worker.has_begun()
        worker.deadline = math.inf
        self._finished.append((self._busy.pop(worker), replies))
        if len(replies) < worker.size:
            yield from self._await_stragglers(worker, replies)
        return True

    def _await_stragglers(self, worker: Worker, replies: list[Message]) -> Routine[None]:
        """One rank has raised, and the others may be waiting for it for ever."""
        self._kill_after(worker, _GRACE)
        for _ in range(worker.size - len(replies)):
            yield from worker.receive()
        worker.deadline = math.inf

    def _retire(self, worker: Worker) -> Routine[None]:
        self._starting.discard(worker)
        self._leaving.add(worker)
        yield from worker.disconnect()
        self._release(worker)
        yield from worker.await_end()

    def _clear_up_after(self, worker: Worker, failure: Optional[BaseException]) -> Routine[None]:
        is_overdue, was_starting = worker.is_killed, worker in self._starting
        self._starting.discard(worker)
        self._leaving.add(worker)
        # If it is dying, a signal of ours could hide the cause.
        self._kill_after(worker, _GRACE if isinstance(failure, MPI.Exception) else 0)
        death = yield from worker.await_end()
        has_begun = worker.has_begun()
        yield from worker.disconnect()
        self._release(worker)
        if failure is None:
            return
        if death is not None and isinstance(failure, MPI.Exception):
            death.__cause__ = failure
            failure = death
        task = self._busy.pop(worker, None)
        if was_starting:
            self._note_failed_start(worker.size, failure)
        elif task is None:
            pass
        elif is_overdue and not self._is_terminating:
            self._finished.append((task, TaskTimeout(f"the task ran past its limit of {task.options.time_limit} s")))
        elif has_begun or self._is_terminating:
            self._finished.append((task, failure))
        else:
            self._queue.appendleft(task)

    def _release(self, worker: Worker) -> None:
        self._leaving.remove(worker)
        self._ranks -= worker.size
        self._loop.wake()

    # Outcomes

    def _settle(self, task: Task, outcome: Union[list[Message], BaseException]) -> None:
        if not isinstance(outcome, list):
            error = outcome
        elif outcome[-1].kind == messages.RAISED:
            error = exception_in(outcome[-1])
        else:
            try:
                if task.options.ranks is None:
                    result = pickling.loads(outcome[0].parts)
                else:
                    result = [pickling.loads(reply.parts) for reply in sorted(outcome, key=lambda one: one.source)]
            except Exception as unpickling:
                error = unpickling
            else:
                return task.future.set_result(result)
        if not self._is_terminating and task.use_retry(error):
            self._queue.appendleft(task)
            self._loop.wake()
        else:
            task.future.set_exception(error)

    def _fail_queued(self, cause: BaseException, size: Optional[int] = None) -> None:
        """Those that need a worker of that size, or all."""
        tasks = [self._queue.popleft() for _ in range(len(self._queue))]
        self._queue.extendleft(task for task in reversed(tasks) if size not in (None, task.size))
        for task in tasks:
            if size in (None, task.size) and task.begin():
                task.future.set_exception(BrokenPool.because(cause))

    def _note_failed_start(self, size: int, cause: BaseException) -> None:
        """There may be fewer slots than max_workers, so the pool makes do with the workers that it has."""
        if self._is_terminating:
            return
        self._ceiling = self._ranks
        self._ceiling_expiry = time.monotonic() + self._backoff
        self._backoff = min(2 * self._backoff, _LONGEST_BACKOFF)
        self._wake_by(self._ceiling_expiry)
        if self._ranks == 0:
            self._failed_starts += 1
        elif not self._has_warned:
            self._has_warned = True
            logger = logging.getLogger("dpm.futures")
            logger.warning("dpm.futures: going on with fewer workers for now: %s", summary_of(cause))
        if self._failed_starts == _START_ATTEMPTS:
            self._failed_starts, self._backoff, self._ceiling = 0, _SHORTEST_BACKOFF, math.inf
            self._fail_queued(cause, size)

    # Deadlines

    def _wake_by(self, moment: float) -> None:
        if moment < self._next_deadline:
            self._next_deadline = moment
            self._loop.wake_at(moment)

    def _kill_after(self, worker: Worker, seconds: float) -> None:
        worker.deadline = min(worker.deadline, time.monotonic() + seconds)
        self._wake_by(worker.deadline)

    def _enforce_deadlines(self) -> None:
        now, self._next_deadline = time.monotonic(), math.inf
        for worker in self._workers:
            if worker.deadline <= now:
                worker.deadline = math.inf
                worker.kill()
        if self._ceiling_expiry <= now:
            self._ceiling = self._ceiling_expiry = math.inf
        self._wake_by(min([self._ceiling_expiry, *(worker.deadline for worker in self._workers)]))

    def _give_up_slow_spawns(self) -> None:
        """No task is left for them, and one onto a host that does not answer would hold the shutdown up for minutes."""
        for worker in self._starting:
            if worker.spawning is not None:
                self._kill_after(worker, _GRACE)

    def _terminate(self) -> None:
        self._fail_queued(RuntimeError("the pool was terminated"))
        for worker in self._workers:
            if not worker.is_killed:
                self._kill_after(worker, 0 if worker in self._busy or worker in self._starting else _GRACE)

    def _abandon(self, cause: BaseException) -> None:
        """The scheduler itself has failed. No future may be left waiting."""
        self.defect = cause
        self._queue.extend([*self._busy.values(), *(task for task, _ in self._finished)])
        self._fail_queued(cause)
        for worker in self._workers:
            worker.kill()
