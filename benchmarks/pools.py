"""Measures dpm.futures.PoolExecutor beside MPIPoolExecutor and ProcessPoolExecutor, taking turns in one run."""
from __future__ import annotations

import importlib
import os
import sys
import time
from collections.abc import Callable
from concurrent.futures import Executor
from typing import Any

#: Each pool's module and class, and whether its process imports dpm first.
POOLS = {
    "dpm.futures": ("dpm.futures", "PoolExecutor", True),
    "MPIPoolExecutor": ("mpi4py.futures", "MPIPoolExecutor", False),
    "MPIPoolExecutor over libdpm": ("mpi4py.futures", "MPIPoolExecutor", True),
    "ProcessPoolExecutor": ("concurrent.futures", "ProcessPoolExecutor", False),
}
ARRAY_BYTES = 64 << 20
TITLES = {"first": "Time to the first result (ms)", "tasks": "Empty tasks a second",
          "trip": "One task there and back (us)", "arrays": "Arrays of 64 MiB there and back (GB/s)"}


def echo(value: Any) -> Any:
    return value


def worker_id(seconds: float) -> int:
    time.sleep(seconds)
    return os.getpid()


def seconds_for(action: Callable[[], object]) -> float:
    start = time.perf_counter()
    action()
    return time.perf_counter() - start


def measure(name: str, workers: int, scale: float) -> dict[str, float]:
    """In a process of its own. MPI is initialized before the clock starts."""
    module, kind, needs_dpm = POOLS[name]
    if needs_dpm:
        importlib.import_module("dpm")
    if module != "concurrent.futures":
        importlib.import_module("mpi4py.MPI")
    make_pool = getattr(importlib.import_module(module), kind)

    start = time.perf_counter()
    pool: Executor = make_pool(max_workers=workers)
    with pool:
        next(iter([pool.submit(echo, number) for number in range(workers)])).result()
        figures = {"first": (time.perf_counter() - start) * 1e3}
        while len(set(pool.map(worker_id, [0.02] * workers))) < workers:
            pass

        tasks, trips, arrays = (max(int(count * scale), 1) for count in (10000, 1000, 3 * workers))
        figures["tasks"] = tasks / seconds_for(lambda: sum(pool.map(echo, range(tasks))))
        figures["trip"] = seconds_for(lambda: [pool.submit(echo, 0).result() for _ in range(trips)]) / trips * 1e6

        import numpy
        array = numpy.ones(ARRAY_BYTES // 8)
        list(pool.map(echo, [array[:1 << 17]] * 2 * workers))
        seconds = seconds_for(lambda: sum(result[-1] for result in pool.map(echo, [array] * arrays)))
        figures["arrays"] = 2 * arrays * ARRAY_BYTES / seconds / 1e9
    return figures


def main() -> None:
    # Workers import this file, and should not pay for these.
    import argparse
    import json
    import statistics
    import subprocess

    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--workers", type=int, default=2)
    parser.add_argument("--rounds", type=int, default=3, help="each figure is the median of this many processes")
    parser.add_argument("--scale", type=float, default=1, help="multiplies the number of tasks")
    parser.add_argument("--only", choices=POOLS, help="measure this pool once, here, and print JSON")
    options = parser.parse_args()
    if options.only:
        return print(json.dumps(measure(options.only, options.workers, options.scale)))

    samples: dict[str, list[dict[str, float]]] = {name: [] for name in POOLS}
    failed = set()
    # MPIPoolExecutor's best for arrays, from mpi4py 4 on. And byte code for a checkout, as installed packages have.
    environment = {**os.environ, "MPI4PY_FUTURES_USE_PKL5": "1", "PYTHONDONTWRITEBYTECODE": ""}
    for name in (name for name in [*POOLS] * options.rounds if name not in failed):
        command = [sys.executable, *sys.argv, "--only", name]
        try:
            output = subprocess.check_output(command, env=environment, stdin=subprocess.DEVNULL, timeout=120)
            samples[name].append(json.loads(output.splitlines()[-1]))
        except subprocess.SubprocessError as error:
            print(error, file=sys.stderr)
            failed.add(name)

    def cell(name: str, figure: str) -> str:
        if not samples[name]:
            return "fails"
        value = statistics.median(sample[figure] for sample in samples[name])
        return f"{value:,.0f}" if value >= 100 else f"{value:.3g}"

    print(f"| {options.workers} workers | {' | '.join(POOLS)} |\n| --- |{' ---: |' * len(POOLS)}")
    for figure, title in TITLES.items():
        print(f"| {title} | {' | '.join(cell(name, figure) for name in POOLS)} |")
    if "dpm.futures" in failed:
        sys.exit(1)


if __name__ == "__main__":
    main()
