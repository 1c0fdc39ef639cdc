"""Tasks that crash, hang, and need several ranks, in one pool. Run it with plain `python`."""
import os
import signal
import time
from concurrent.futures import Future

from dpm.futures import PoolExecutor, TaskTimeout, WorkerDied
from mpi4py import MPI


def simulate(seed: int) -> int:
    if seed == 1:
        os.kill(os.getpid(), signal.SIGKILL)
    if seed == 2:
        time.sleep(3600)
    return seed * seed


def report(seed: int, future: Future[int]) -> None:
    try:
        print(f"seed {seed} gives {future.result()}")
    except WorkerDied as death:
        print(f"seed {seed} met signal {death.signal}")
    except TaskTimeout:
        print(f"seed {seed} took too long")


def sum_in_parallel(comm: MPI.Intracomm, count: int) -> int:
    total: int = comm.allreduce(sum(range(comm.rank, count, comm.size)))
    return total


if __name__ == "__main__":
    with PoolExecutor(max_workers=2) as pool:
        futures = [pool.options(time_limit=2 if seed == 2 else None).submit(simulate, seed) for seed in range(4)]
        for seed, future in enumerate(futures):
            report(seed, future)

        pool.resize(3)
        print(pool.options(ranks=3).submit(sum_in_parallel, 100).result())
