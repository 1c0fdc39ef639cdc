"""Times a spawn onto another host through a real sshd, with libdpm and with Open MPI alone, in turns.

It needs root, for two hosts in network namespaces. Nothing leads out of their network.
"""
import argparse
import importlib
import re
import statistics
import subprocess
import sys
import tempfile
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

SOURCES = Path(__file__).resolve().parent
FIGURES = ("first", "repeated")


@dataclass
class Way:
    name: str
    # What comes between `mpiexec -n 1` and the program.
    options: list[str]
    key: str
    samples: dict[str, list[float]] = field(default_factory=lambda: {figure: [] for figure in FIGURES})

    def measure(self, site: Any, hosts: Any, program: Path) -> None:
        job = site.start_command(hosts.on("n1", [site.mpiexec, "-n", 1, *self.options, program, self.key, "n2"]))
        try:
            job.process.wait(30)
        except subprocess.TimeoutExpired:
            job.process.terminate()
        results = dict(re.findall(r"RESULT (\S+) (\S+)", job.output))
        if len(results) < len(FIGURES):
            print(f"{self.name} did not finish: {job.output[-300:]}", file=sys.stderr)
        for figure, value in results.items():
            self.samples[figure].append(float(value))

    def median(self, figure: str) -> float:
        return statistics.median(self.samples[figure] or [float("nan")])


def measure(build: Path, folder: Path, turns: int) -> list[Way]:
    # The system tests know how to make the hosts.
    sys.path.append(str(SOURCES.parent / "tests/system"))
    site = importlib.import_module("harness").Site(build, folder)
    program = folder / "remote"
    subprocess.run([site.mpicc, "-O2", SOURCES / "remote.c", "-o", program], check=True)
    ways = [Way("libdpm", ["env", f"LD_PRELOAD={site.library}"], "add-host")]
    # Debian's MPICH cannot spawn by itself.
    if site.mpi_family == "openmpi":
        ways += [Way("Open MPI", [], "add-host"),
                 Way("Open MPI, daemon started with the parent", ["-host", "n1,n2"], "host"),
                 Way("Open MPI, pml ob1", ["--mca", "pml", "ob1"], "add-host")]
    hosts = importlib.import_module("hosts").Hosts(site, count=2, sshd=True)
    try:
        del site.environment["OMPI_MCA_pml"]
        for _ in range(turns):
            for way in ways:
                way.measure(site, hosts, program)
    finally:
        site.close()
        hosts.close()
    return ways


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--build", type=Path, default=SOURCES.parent / "build/openmpi", help="a libdpm build folder")
    parser.add_argument("--turns", type=int, default=5, help="how often each way runs")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        ours, *others = measure(options.build.resolve(), Path(folder), options.turns)

    print("| Spawn of one rank on another host | First | Repeated |\n| --- | --- | --- |")
    print(f"| {ours.name} |", *(f"{ours.median(figure):.0f} ms |" for figure in FIGURES))
    for way in others:
        cells = (f"{way.median(name):.0f} ms ({way.median(name) / ours.median(name):.1f}x) |" for name in FIGURES)
        print(f"| {way.name} |", *cells)
    if not others:
        return 0
    is_met = ours.median("first") <= others[0].median("first") and \
        5 * ours.median("repeated") <= others[0].median("repeated")
    print("\nThe first is no slower than Open MPI's, and a repeated one 5x faster:", "yes" if is_met else "no")
    return 0 if is_met else 1


if __name__ == "__main__":
    sys.exit(main())
