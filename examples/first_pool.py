"""Squares numbers in worker processes. Run it with plain `python`."""
from dpm.futures import PoolExecutor


def square(number: int) -> int:
    return number * number


if __name__ == "__main__":
    with PoolExecutor(max_workers=4) as pool:
        print(list(pool.map(square, range(10))))
