"""Times dpm run --resilient beside the native MPI's mpiexec, in turns: starting a job, and a solver with no failure."""
import argparse
import json
import os
import re
import statistics
import subprocess
import sys
import tempfile
import time
from dataclasses import dataclass
from pathlib import Path

SOURCES = Path(__file__).resolve().parent


@dataclass
class Outcome:
    seconds: float
    figures: dict[str, float]


class Bench:
    def __init__(self, build: Path, folder: Path) -> None:
        facts = json.loads((build / "native_mpi.json").read_text())
        self.folder, self.solver = folder, folder / "solver"
        subprocess.run([facts["mpicc"], "-O2", SOURCES / "solver.c", "-o", self.solver], check=True)
        self.ours = [str(build / "bin/dpm"), "run", "--resilient"]
        self.native = [facts["mpiexec"]]
        # Otherwise each rank of Open MPI spends 0.2 s on probing network fabrics.
        self.tuned = [*self.native, "--mca", "pml", "ob1"] if facts["family"] == "openmpi" else self.native

    def run(self, launcher: list[str], ranks: int, side: int, steps: int) -> Outcome:
        command = [*launcher, "-n", str(ranks), str(self.solver), str(side), str(steps)]
        start = time.monotonic()
        output = subprocess.run(command, stdin=subprocess.DEVNULL, stdout=subprocess.PIPE, text=True, check=True,
                                timeout=300, env={**os.environ, "TMPDIR": str(self.folder)}).stdout
        figures = {name: float(value) for name, value in re.findall(r"RESULT (\S+) (\S+)", output)}
        return Outcome(time.monotonic() - start, figures)

    def starting(self, largest: int) -> bool:
        print("| Start, one allreduce, and end | Resilient | For each rank | mpiexec | Faster by |")
        print("| --- | --- | --- | --- | --- |")
        each, ratio = [], 0.0
        for ranks in (largest // 8, largest // 2, largest):
            ours = statistics.median(self.run(self.ours, ranks, 4, 0).seconds for _ in range(3))
            theirs = self.run(self.tuned, ranks, 4, 0).seconds
            each.append(ours / ranks)
            ratio = theirs / ours
            print(f"| {ranks} ranks | {ours:.2f} s | {each[-1] * 1e3:.1f} ms | {theirs:.2f} s | {ratio:.1f}x |")
        return verdict("Linear in the ranks, and 3x faster", each[-1] <= 1.2 * each[0] and ratio >= 3)

    def solving(self, turns: int) -> bool:
        print("| A Jacobi sweep on 2 ranks | Resilient | Native world | Ratio |\n| --- | --- | --- | --- |")
        worst = 0.0
        for side, steps in ((16, 100_000), (64, 20_000), (512, 400)):
            pairs = []
            for _ in range(turns):
                ours, theirs = (self.run(launcher, 2, side, steps).figures for launcher in (self.ours, self.tuned))
                if ours["residual"] != theirs["residual"]:
                    sys.exit(f"the results differ: {ours}, {theirs}")
                pairs.append((ours["sweep"] / theirs["sweep"], ours["sweep"], theirs["sweep"]))
            ratio, resilient, native = sorted(pairs)[turns // 2]
            worst = max(worst, ratio)
            print(f"| {side} x {side} cells each | {resilient:.1f} us | {native:.1f} us | {ratio:.2f}x |")
        return verdict("At most 1.2x the time", worst <= 1.2)


def verdict(goal: str, is_met: bool) -> bool:
    print(f"\n{goal}: {'yes' if is_met else 'no'}\n")
    return is_met


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--build", type=Path, default=SOURCES.parent / "build/openmpi", help="a libdpm build folder")
    parser.add_argument("--ranks", type=int, default=128, help="the largest job that is started; at least 8")
    parser.add_argument("--turns", type=int, default=5, help="how often the solver runs each way")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        bench = Bench(options.build.resolve(), Path(folder))
        return 0 if all([bench.starting(options.ranks), bench.solving(options.turns)]) else 1


if __name__ == "__main__":
    sys.exit(main())
