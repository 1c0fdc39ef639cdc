"""An mpi4py pool, unchanged. Run it with libdpm preloaded."""
from mpi4py.futures import MPIPoolExecutor


def collatz_steps(number: int) -> int:
    steps = 0
    while number != 1:
        number = 3 * number + 1 if number % 2 else number // 2
        steps += 1
    return steps


if __name__ == "__main__":
    starts = range(1, 10000)
    with MPIPoolExecutor(max_workers=3) as pool:
        steps, start = max(zip(pool.map(collatz_steps, starts, chunksize=500), starts))
    print(f"{start} takes {steps} steps")
