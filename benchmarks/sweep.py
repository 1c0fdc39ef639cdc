"""Times messages and every collective from 0 B to 4 MiB, beside Open MPI's own MPI_COMM_WORLD in the same job."""
import importlib
import os
import re
import statistics
import sys
import tempfile
from dataclasses import dataclass, field
from pathlib import Path

from matplotlib import pyplot

from setups import SOURCES, Setup

# A pattern of traffic.c, and a size in bytes.
Case = tuple[str, int]
# libdpm's microseconds, and the world's.
Pair = tuple[float, float]

NETWORK_ONLY = {"OMPI_MCA_btl": "self,tcp", "UCX_TLS": "self,tcp"}
# Over this, a case is marked.
WORST_RATIO = 1.1


@dataclass(frozen=True)
class Sweep:
    name: str
    title: str
    ranks: int
    # The setups whose world is measured.
    peers: tuple[str, ...]
    crosses_hosts: bool = False


SWEEPS = [
    Sweep("traffic", "Two ranks on one host", 2, ("pml ob1", "pml ucx")),
    Sweep("traffic_tcp", "Two ranks on two hosts, over TCP", 2, ("pml ob1", "pml ucx"), crosses_hosts=True),
    Sweep("traffic_4", "Four ranks on one host", 4, ("pml ob1",)),
    Sweep("traffic_16", "Sixteen ranks on one host", 16, ("pml ob1",)),
]


@dataclass
class Results:
    sweep: Sweep
    # By peer, one for each round.
    pairs: dict[Case, dict[str, list[Pair]]] = field(default_factory=dict)

    def add(self, peer: str, output: str) -> None:
        figures = {name: float(value) for name, value in re.findall(r"RESULT (\S+) (\S+)", output)}
        for name, ours in figures.items():
            if not name.startswith("host."):
                pattern, size = name.split(".")
                self.pairs.setdefault((pattern, int(size)), {}).setdefault(peer, []).append(
                    (ours, figures[f"host.{name}"]))

    def ratio_to(self, peer: str, case: Case) -> float:
        return statistics.median(ours / theirs for ours, theirs in self.pairs[case][peer])

    def ratio(self, case: Case) -> float:
        """libdpm's time over that of the better peer."""
        return max(self.ratio_to(peer, case) for peer in self.sweep.peers)

    def time(self, case: Case) -> float:
        return statistics.median(ours for rounds in self.pairs[case].values() for ours, _ in rounds)

    def patterns(self) -> list[str]:
        return list(dict.fromkeys(pattern for pattern, _ in self.pairs))


def run_job(sweep: Sweep, peer: Setup, build: Path, program: Path) -> str:
    # The system tests know how to make hosts, and to leave nothing behind.
    with tempfile.TemporaryDirectory() as folder:
        site = importlib.import_module("harness").Site(build, Path(folder))
        hosts = importlib.import_module("hosts").Hosts(site, count=2) if sweep.crosses_hosts else None
        try:
            launcher = [*peer.launcher, "-n", sweep.ranks]
            if hosts:
                launcher = hosts.on("n1", [*launcher, "-host", "n1,n2", "-x", "UCX_TLS", "-x", "UCX_NET_DEVICES"])
            elif sweep.ranks <= len(os.sched_getaffinity(0)):
                launcher += ["--bind-to", "core"]
            command = [*launcher, "env", f"LD_PRELOAD={site.library}", program, "paired"]
            job = site.start_command(command, env={**peer.environment, **(NETWORK_ONLY if hosts else {})})
            return str(job.succeed(seconds=100 * sweep.ranks))
        finally:
            site.close()
            if hosts:
                hosts.close()


def measure(sweep: Sweep, known: dict[str, Setup], build: Path, rounds: int) -> Results:
    sys.path.append(str(SOURCES.parent / "tests/system"))
    results = Results(sweep)
    with tempfile.TemporaryDirectory() as folder:
        program = known["stock"].compile("traffic", Path(folder))
        for turn in range(1, rounds + 1):
            for peer in sweep.peers:
                print(f"round {turn}/{rounds}: {sweep.name} beside {peer}", file=sys.stderr)
                results.add(peer, run_job(sweep, known[peer], build, program))
    return results


def size_label(size: int) -> str:
    shift, unit = next((shift, unit) for shift, unit in ((20, "MiB"), (10, "KiB"), (0, "B"))
                       if size >> shift or not shift)
    return f"{size >> shift} {unit}"


def table(results: Results) -> str:
    def cell(case: Case) -> str:
        if case not in results.pairs:
            return ""
        text = f"{results.ratio(case):.2f}"
        return f"**{text}**" if results.ratio(case) > WORST_RATIO else text

    sizes = sorted({size for _, size in results.pairs})
    lines = [["Pattern", *map(size_label, sizes)], ["---", *["---:"] * len(sizes)]]
    lines += [[pattern, *(cell((pattern, size)) for size in sizes)] for pattern in results.patterns()]
    ratios = [results.ratio(case) for case in results.pairs]
    peers = " and ".join(f"`{peer}`" for peer in results.sweep.peers)
    return (f"### {results.sweep.title}\n\n"
            f"libdpm's time over that of {'the better of ' * (len(results.sweep.peers) > 1)}{peers}. "
            f"The geometric mean is {statistics.geometric_mean(ratios):.2f}, and "
            f"{sum(ratio > WORST_RATIO for ratio in ratios)} of {len(ratios)} are over {WORST_RATIO}.\n\n"
            + "".join(f"| {' | '.join(line)} |\n" for line in lines))


def plot(results: Results, path: Path) -> None:
    """Time against size. A peer's time is libdpm's over their ratio, since only times of one job are comparable."""
    patterns = [name for name in results.patterns() if name != "barrier"]
    page, panels = pyplot.subplots(-(-len(patterns) // 5), 5, figsize=(13, 9), layout="constrained")
    for pattern, panel in zip(patterns, panels.flat):
        cases = [case for case in results.pairs if case[0] == pattern and case[1] > 0]
        sizes = [size for _, size in cases]
        for peer, color in zip(results.sweep.peers, ("#8a949c", "#e08a1e")):
            panel.loglog(sizes, [results.time(case) / results.ratio_to(peer, case) for case in cases], color=color,
                         label=peer)
        panel.loglog(sizes, [results.time(case) for case in cases], color="#1b6ca8", linewidth=2, label="libdpm")
        panel.set_title(pattern, fontsize=10, loc="left")
        ticks = [16, 1 << 10, 64 << 10, 4 << 20]
        panel.set_xticks(ticks, [size_label(size) for size in ticks])
        panel.minorticks_off()
        panel.tick_params(labelsize=8)
        panel.spines[["top", "right"]].set_visible(False)
    panels.flat[0].legend(fontsize=8, frameon=False)
    page.supylabel("microseconds", fontsize=10)
    page.suptitle(results.sweep.title)
    page.savefig(path, dpi=80)
