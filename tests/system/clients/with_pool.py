"""dpm.futures.PoolExecutor. The argument names a scenario. Tasks wait for each other through files, never by time."""
import asyncio
import concurrent.futures
import dataclasses
import gc
import os
import random
import resource
import signal
import socket
import sys
import threading
import time
from pathlib import Path

from dpm.futures import BrokenPool, PoolExecutor, RemoteTraceback, TaskTimeout, WorkerDied
from mpi4py import MPI

PLACE = {"host": os.environ["TEST_CHILD_HOSTS"]} if "TEST_CHILD_HOSTS" in os.environ else {}
greeting = None


@dataclasses.dataclass
class Point:
    x: int


class Fussy(Exception):
    """It pickles, but does not unpickle."""

    def __init__(self, first, second):
        super().__init__(f"{first} and {second}")


def await_true(condition):
    pause = 0.002
    while not condition():
        time.sleep(pause := min(pause * 1.2, 0.25))


def is_gone(pid):
    """Its end is told just before it is reaped."""
    try:
        return Path(f"/proc/{pid}/cmdline").read_bytes() == b""
    except OSError:
        return True


def error_of(action, kind):
    try:
        action()
    except kind as error:
        return error
    raise AssertionError("no error")


def echo(value):
    return value


def throw(error):
    raise error


def fussy():
    raise Fussy(1, 2)


def die(number):
    resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
    os.kill(os.getpid(), number)
    time.sleep(3600)


def count_run(name):
    with open(name, "a") as file:
        file.write(".")
        return file.tell()


def fail_twice(name, action, *args):
    return run if (run := count_run(name)) > 2 else action(*args)


def hold(name):
    """Until the file of that name, which it makes, is removed."""
    Path(name).touch()
    await_true(lambda: not os.path.exists(name))
    return os.getpid()


def held(pool, name):
    future = pool.submit(hold, name)
    await_true(Path(name).exists)
    return future


def meet(folder, count):
    os.makedirs(folder, exist_ok=True)
    Path(folder, str(os.getpid())).touch()
    await_true(lambda: len(os.listdir(folder)) >= count)
    return os.getpid(), socket.gethostname()


def workers_of(pool, count, folder):
    """Returns only if that many tasks run at once."""
    return dict(pool.map(meet, [folder] * count, [count] * count))


def set_greeting(text):
    global greeting
    greeting = text


def calls():
    with PoolExecutor(2, initializer=set_greeting, initargs=["hello"], info={**PLACE, "env": {"SET": 1}}) as pool:
        assert isinstance(pool, concurrent.futures.Executor)
        assert pool.submit(dict, fn=1, self=2).result() == {"fn": 1, "self": 2}
        assert pool.submit(echo, Point(3)).result() == Point(3)
        assert pool.submit(os.getenv, "SET").result() == "1"
        for chunksize in 1, 7, 1000:
            assert list(pool.map(pow, range(300), [2] * 200, chunksize=chunksize)) == [n * n for n in range(200)]
        for size in 0, 8000, *range(8100, 8200), 70000, 3 << 20:
            assert pool.submit(echo, data := os.urandom(size)).result() == data

        def factorial(number, one=1):
            return one if number == 0 else number * factorial(number - 1)
        assert pool.submit(factorial, 5).result() == 120
        assert pool.submit(lambda: greeting).result() == "hello"
        assert pool.submit(under_the_guard, 2).result() == Point(42)
        assert pool.submit(lambda: lambda: 7).result()() == 7

        error = pool.submit(throw, KeyError("key")).exception()
        assert type(error) is KeyError and type(error.__cause__) is RemoteTraceback
        assert "in throw\n    raise error" in str(error.__cause__) and "server.py" not in str(error.__cause__)
        assert "Fussy: 1 and 2" in str(pool.submit(fussy).exception())
        assert pool.submit(sys.exit, 4).exception().code == 4
        assert "pickle" in str(pool.submit(echo, threading.Lock()).exception())
        assert "pickle" in str(pool.submit(threading.Lock).exception())
        assert "above its main guard" in str(pool.submit(echo, UnderTheGuard()).exception())
        assert type(pool.submit(Fussy, 1, 2).exception()) is TypeError

        async def in_asyncio():
            return await asyncio.get_running_loop().run_in_executor(pool, abs, -1)
        assert asyncio.run(in_asyncio()) == 1
        with concurrent.futures.ThreadPoolExecutor(4) as threads:
            assert sum(threads.map(lambda number: pool.submit(echo, number).result(), range(400))) == 79800
        pids = workers_of(pool, 2, "both")
    assert all(map(is_gone, pids))
    error_of(lambda: pool.submit(abs, 1), RuntimeError)
    for bad in dict(max_workers=0), dict(time_limit=float("nan")), dict(retries=-1), dict(info={"soft": 1}):
        error_of(lambda: PoolExecutor(**bad), ValueError)
    for bad in dict(max_workers=1.5), dict(initializer=1), dict(retry_on=KeyError):
        error_of(lambda: PoolExecutor(**bad), TypeError)


def peak_memory(*_):
    with open("/proc/self/status") as status:
        return next(int(line.split()[1]) << 10 for line in status if line.startswith("VmHWM"))


def double(array):
    array *= 2
    return array


def arrays():
    import numpy
    with PoolExecutor(1, info=PLACE) as pool:
        square = numpy.arange(40000.).reshape(200, 200)
        frozen = square.copy()
        frozen.flags.writeable = False
        given = [square, square.T, square[::2, 1::3], square[:0], square[0], frozen, *[square + n for n in range(50)]]
        for sent, back in zip(given, pool.submit(echo, given).result()):
            assert numpy.array_equal(sent, back) and back.flags.writeable == sent.flags.writeable

        big = numpy.ones(12 << 20)
        before = peak_memory(), pool.submit(peak_memory).result()
        assert pool.submit(double, big).result().sum() == 2 * big.size == 2 * big.sum()
        after = peak_memory(), pool.submit(peak_memory).result()
        assert all(end - start < 1.5 * big.nbytes for start, end in zip(before, after)), (before, after)


def huge_array():
    import numpy
    array = numpy.zeros((2 << 30) + 3, numpy.uint8)
    array[[0, 1 << 30, -1]] = 1, 2, 3
    with PoolExecutor(1) as pool:
        assert pool.submit(lambda got: got[[0, 1 << 30, -1]].tolist(), array).result() == [1, 2, 3]


def deaths():
    with PoolExecutor(2, info=PLACE) as pool:
        bystander = held(pool, "bystander")
        futures = [pool.submit(die, signal.SIGSEGV), pool.submit(echo, 1), pool.submit(os._exit, 0),
                   pool.submit(lambda: MPI.COMM_WORLD.Abort(7))]
        crash, _, leaving, abort = (future.exception() for future in futures)
        assert type(crash) is WorkerDied and (crash.signal, crash.exit_code) == (signal.SIGSEGV, None)
        assert "SIGSEGV" in str(crash) and futures[1].result() == 1
        assert [(death.signal, death.exit_code) for death in (leaving, abort)] == [(None, 0), (None, 7)]

        # A worker that is killed while idle costs no task, however soon that comes.
        os.kill(pool.submit(os.getpid).result(), signal.SIGKILL)
        assert pool.submit(count_run, "once").result() == 1
        os.remove("bystander")
        assert bystander.result() in workers_of(pool, 2, "both")


def retries_and_limits():
    with PoolExecutor(3, retries=2, info=PLACE) as pool:
        lucky = pool.submit(fail_twice, "lucky", die, signal.SIGKILL)
        unlucky = pool.options(retries=1).submit(fail_twice, "unlucky", die, signal.SIGKILL)
        stuck = pool.options(time_limit=0.1, retries=0).submit(die, signal.SIGSTOP)
        assert lucky.result() == 3 and unlucky.exception().signal == signal.SIGKILL
        assert Path("unlucky").read_text() == ".." and type(stuck.exception()) is TaskTimeout
        assert type(pool.submit(fail_twice, "raises", throw, KeyError()).exception()) is KeyError
        assert Path("raises").read_text() == "."
        assert pool.options(retry_on=(LookupError,)).submit(fail_twice, "again", throw, KeyError()).result() == 3
        # The limit of a task that has ended is no longer its worker's.
        pool.resize(1)
        first = pool.options(time_limit=0.2, retries=100).submit(os.getpid).result()
        assert pool.options(retries=0).submit(lambda: time.sleep(0.3) or first).result() == first


def resizing():
    with PoolExecutor(1) as pool:
        first = held(pool, "first")
        waiting, unwanted = pool.submit(os.getpid), pool.submit(count_run, "unwanted")
        assert not first.cancel() and unwanted.cancel() and not waiting.done()
        pool.resize(4)
        assert waiting.result() and pool.max_workers == 4
        pids = workers_of(pool, 3, "three")
        pool.resize(1)
        await_true(lambda: all(map(is_gone, pids)))
        os.remove("first")
        assert set(pool.map(lambda _: os.getpid(), range(50))) == {first.result()}
        assert not os.path.exists("unwanted")

        last = held(pool, "last")
        queued = pool.submit(abs, 1)
        pool.shutdown(wait=False, cancel_futures=True)
        os.remove("last")
        assert last.result() and queued.cancelled()


def ring(comm, offset):
    assert comm != MPI.COMM_WORLD and comm.size == MPI.COMM_WORLD.size
    return comm.sendrecv(comm.rank + offset, (comm.rank + 1) % comm.size)


def one_rank_does(comm, action, *args):
    if comm.rank == 1:
        action(*args)
    comm.Barrier()


def ranks():
    with PoolExecutor(3, info=PLACE) as pool:
        wide = pool.options(ranks=3)
        futures = [pool.submit(echo, 1), wide.submit(ring, 10), wide.submit(ring, 20), pool.submit(echo, 2),
                   pool.options(ranks=1).submit(ring, 5)]
        assert [future.result() for future in futures] == [1, [12, 10, 11], [22, 20, 21], 2, [5]]
        pair = pool.options(ranks=2)
        assert list(pair.map(ring, [0, 2], chunksize=2)) == [[1, 0], [3, 2]]
        assert pair.submit(lambda comm, data: data * comm.rank, b"x" * 99999).result() == [b"", b"x" * 99999]
        assert pair.submit(one_rank_does, die, signal.SIGSEGV).exception().signal == signal.SIGSEGV
        assert type(pair.submit(lambda comm: 1 / 0).exception()) is ZeroDivisionError
        error = pair.submit(one_rank_does, throw, KeyError()).exception()
        assert type(error) is KeyError and "in rank 1 " in str(error.__cause__)
        error_of(lambda: pool.options(ranks=4).submit(ring, 0), ValueError)
        pool.terminate()


def stragglers():
    with PoolExecutor(2) as pool:
        pair = pool.options(ranks=2)
        assert type(pair.submit(one_rank_does, throw, KeyError()).exception()) is KeyError
        assert pair.submit(ring, 0).result() == [1, 0]


def broken():
    with PoolExecutor(2, initializer=throw, initargs=[KeyError("no licence")]) as pool:
        assert "no licence" in str(error_of(lambda: list(pool.map(abs, range(5))), BrokenPool))
        error_of(lambda: pool.submit(abs, 1), BrokenPool)
    with PoolExecutor(2, info={"wdir": "missing"}) as pool:
        for future in [pool.submit(abs, number) for number in range(5)]:
            assert "wdir" in str(error_of(future.result, BrokenPool))
    with PoolExecutor(1, initializer=fail_twice, initargs=["starts", die, signal.SIGKILL]) as pool:
        assert pool.submit(abs, -1).result() == 1


def slow_spawns():
    """The workers never get as far as MPI_Init."""
    keys = {"env": {"DPM_WRAPPER": "sh -c 'touch started; exec sleep 3600'"}}
    for end in PoolExecutor.terminate, lambda pool: pool.shutdown(cancel_futures=True):
        pool = PoolExecutor(1, info=keys)
        future = pool.submit(abs, 1)
        await_true(Path("started").exists)
        end(pool)
        assert future.cancelled()
        os.remove("started")


def warm():
    """The spare worker has started before the death that makes room for it."""
    os.mkdir("started")
    keys = {"env": {"DPM_WRAPPER": """sh -c 'touch started/$$; exec "$@"' sh"""}}
    with PoolExecutor(1, warm=True, info=keys) as pool:
        first = pool.submit(os.getpid).result()
        await_true(lambda: len(os.listdir("started")) == 2)
        started = set(map(int, os.listdir("started")))
        assert pool.submit(die, signal.SIGKILL).exception().signal == signal.SIGKILL
        assert {first, pool.submit(os.getpid).result()} == started


def sum_in_a_pool(count):
    with PoolExecutor(2) as inner:
        return sum(point.x for point in inner.map(echo, map(Point, range(count))))


def nested():
    with PoolExecutor(2) as pool, PoolExecutor(1) as second:
        assert list(pool.map(sum_in_a_pool, [3, 5])) == [3, 10] and second.submit(abs, -1).result() == 1


def in_a_job():
    with PoolExecutor(2) as pool:
        futures = [pool.submit(echo, MPI.COMM_WORLD.rank), pool.submit(die, signal.SIGKILL),
                   pool.options(ranks=2).submit(one_rank_does, os._exit, 3)]
        assert MPI.COMM_WORLD.allgather(futures[0].result()) == [0, 1]
        assert futures[1].exception().signal == signal.SIGKILL and futures[2].exception().exit_code == 3


def nodes():
    """In an allocation of two slots on each of n1, n2 and n3."""
    with PoolExecutor() as pool:
        assert sorted(workers_of(pool, 5, "all").values()) == ["n1", "n2", "n2", "n3", "n3"]


def hold_on_n2():
    if meet("both", 2)[1] == "n2":
        hold("n2")


def lost_host():
    """In an allocation of n1:2 and n2:1."""
    with PoolExecutor() as pool:
        futures = [pool.submit(hold_on_n2) for _ in range(2)]
        await_true(Path("n2").exists)
        print("n2 has a task", flush=True)
        [death] = filter(None, (future.exception() for future in futures))
        assert type(death) is WorkerDied and "n2" in str(death), death
        assert list(pool.map(echo, range(100))) == list(range(100))


def hosts():
    """In an allocation of n1:2, n2:1 and n3:1."""
    with PoolExecutor() as pool:
        assert pool.max_workers == 3
        assert sorted(workers_of(pool, 3, "before").values()) == ["n1", "n2", "n3"]
        for death in [pool.submit(lambda: meet("dying", 3) and die(signal.SIGKILL)) for _ in range(3)]:
            assert death.exception().signal == signal.SIGKILL
        assert sorted(workers_of(pool, 3, "after").values()) == ["n1", "n2", "n3"]
        assert len(set(pool.options(ranks=3).submit(lambda comm: socket.gethostname()).result())) == 3


def few_slots():
    """With two slots to spare."""
    with PoolExecutor(4) as pool:
        assert len(set(pool.map(lambda _: meet("two", 2), range(20)))) == 2
        assert "leaves room" in str(error_of(pool.options(ranks=3).submit(ring, 0).result, BrokenPool))
        assert pool.submit(abs, -1).result() == 1


def many():
    with PoolExecutor(100) as pool:
        pids = list(workers_of(pool, 100, "all"))
        for pid in pids[:50]:
            os.kill(pid, signal.SIGKILL)
        assert sum(pool.map(echo, range(2000))) == 1999000


def add_one(array):
    return array + 1


def under_fire():
    """Workers are killed at any moment: as they start, while idle, and amid a transfer either way."""
    import numpy
    os.mkdir("started")
    keys = {**PLACE, "env": {"DPM_WRAPPER": """sh -c 'touch started/$$; exec "$@"' sh"""}}
    dice = random.Random(1)

    def kill_one():
        for pid in os.listdir("started")[:1]:
            os.remove(f"started/{pid}")
            os.kill(int(pid), signal.SIGKILL)

    with PoolExecutor(3, retries=2, info=keys) as pool:
        for _ in range(15):
            given = [numpy.full(dice.choice([1, 3000, 1 << 19]), number) for number in range(9)]
            killer = threading.Timer(dice.uniform(0, 0.02), kill_one)
            killer.start()
            assert all(numpy.array_equal(sent + 1, back) for sent, back in zip(given, pool.map(add_one, given)))
            killer.join()


def fork_and(action, *args):
    if os.fork() == 0:
        time.sleep(3600)
    action(*args)


def forks():
    """What a task has forked holds the worker's sockets open."""
    with PoolExecutor(1, info=PLACE) as pool:
        assert pool.submit(fork_and, die, signal.SIGKILL).exception().signal == signal.SIGKILL
        assert type(pool.options(time_limit=0.2).submit(fork_and, time.sleep, 3600).exception()) is TaskTimeout


def left_open():
    pool = PoolExecutor(1)
    pid = pool.submit(os.getpid).result()
    del pool
    gc.collect()
    await_true(lambda: is_gone(pid))
    global kept
    kept = PoolExecutor(1, time_limit=60)
    kept.submit(print, "a task ran at exit")


def finalized():
    pool = PoolExecutor(1)
    future = pool.submit(abs, -1)
    MPI.Finalize()
    assert future.result(0) == 1
    error_of(lambda: pool.submit(abs, 1), RuntimeError)


def interrupted():
    pool = PoolExecutor(1)
    running = held(pool, "running")
    pool.submit(print, "FAIL: a waiting task has run")
    print("press Ctrl-C", flush=True)
    if sys.argv[2] == "bare":
        running.result()
    with pool:
        if sys.argv[2] == "within":
            running.result()


if __name__ == "__main__":
    factor = 21

    def under_the_guard(number):
        return Point(number * factor)

    class UnderTheGuard:
        pass

    globals()[sys.argv[1]]()
    print("finished")
