"""Measures libdpm beside other MPIs, taking turns in one run, and writes results.md and plots."""
import argparse
import os
import statistics
import subprocess
import sys
import tempfile
from pathlib import Path
from typing import Optional

import sweep
from figures import Run, Section, Source, sections
from report import plot, table
from setups import Setup, setups

Samples = dict[Source, list[float]]


def plan(chosen: list[Section], rivals: list[str]) -> list[tuple[str, Run]]:
    """Each job once, with those that are compared next to each other, and then the further turns."""
    jobs: list[tuple[str, Run]] = []
    turns: list[tuple[str, Run]] = []
    for row in (row for section in chosen for row in section.rows):
        compared = [(source.setup, source.run) for source in (row.ours, row.reference) if source]
        jobs += compared + [(name, row.rivals) for name in rivals if row.rivals]
        turns += compared * row.turns
    return list(dict.fromkeys(jobs)) + turns


def measure(jobs: list[tuple[str, Run]], known: dict[str, Setup], rounds: int, seconds: float) -> Samples:
    samples: Samples = {}
    with tempfile.TemporaryDirectory() as folder:
        for turn in range(1, rounds + 1):
            failed = []
            for index, (name, run) in enumerate(jobs, 1):
                print(f"round {turn}/{rounds}, job {index}/{len(jobs)}: {run.program} {run.arguments} on {name}",
                      file=sys.stderr)
                binary = known[name].compile(run.program, Path(folder))
                figures = known[name].run(binary, run.ranks, run.arguments.split(), dict(run.environment),
                                          seconds * run.patience)
                for figure, value in figures.items():
                    samples.setdefault(Source(name, run, figure), []).append(value)
                if not figures:
                    failed.append((name, run))
            # A job that cannot run is not waited for again.
            jobs = [job for job in jobs if job not in failed]
    return samples


def keep_median_pair(samples: Samples, ours: Source, reference: Source) -> None:
    """Two figures that were measured in turns are comparable with each other only."""
    pairs = sorted(zip(samples.get(ours, []), samples.get(reference, [])), key=lambda pair: pair[0] / pair[1])
    if pairs:
        samples[ours], samples[reference] = ([value] for value in pairs[len(pairs) // 2])


def simulate(build: Path) -> str:
    print("simulating up to 1,000,000 ranks", file=sys.stderr)
    tables = [subprocess.check_output([build / "benchmarks/simulate", *arguments.split()], text=True)
              for arguments in ("1000 32000 1000000", "collectives 1024 64")]
    return "\n".join(["### Simulated\n", *tables])


def main() -> None:
    known_sections = {section.name: section for section in sections()}
    names = [*known_sections, *(each.name for each in sweep.SWEEPS)]
    parser = argparse.ArgumentParser(prog="./dev bench", description=__doc__)
    parser.add_argument("sections", nargs="*", metavar="SECTION", help=f"some of: {', '.join(names)}")
    parser.add_argument("--build", type=Path, default=Path("build/openmpi"), help="a build for Debian's Open MPI")
    parser.add_argument("--openmpi5", type=Path, metavar="PREFIX", help="also measure the Open MPI installed there")
    parser.add_argument("--mpich5", type=Path, metavar="PREFIX", help="also measure the MPICH installed there")
    parser.add_argument("--alone", action="store_true", help="measure only libdpm and each row's reference")
    parser.add_argument("--rounds", type=int, default=3, help="each figure is the median of this many jobs")
    parser.add_argument("--seconds", type=float, default=30, help="after this long a job counts as hung")
    options = parser.parse_args()
    if unknown := set(options.sections) - set(names):
        parser.error(f"there is no section {', '.join(sorted(unknown))}")

    chosen = [section for name, section in known_sections.items() if name in (options.sections or names)]
    known = setups(options.build.resolve(), options.openmpi5, options.mpich5)
    rivals = [] if options.alone else [name for name in known if name != "libdpm"]
    samples = measure(plan(chosen, rivals), known, options.rounds, options.seconds)

    for row in (row for section in chosen for row in section.rows):
        if row.reference and (row.turns or (row.ours.setup, row.ours.run) == (row.reference.setup, row.reference.run)):
            keep_median_pair(samples, row.ours, row.reference)

    def value_of(source: Source) -> Optional[float]:
        return statistics.median(samples[source]) if source in samples else None

    text = "\n".join(table(section, rivals, value_of) for section in chosen)
    for each in (each for each in sweep.SWEEPS if each.name in (options.sections or names)):
        if each.crosses_hosts and os.geteuid() != 0:
            print(f"Leaving out {each.name}: making hosts in network namespaces needs root.", file=sys.stderr)
            continue
        results = sweep.measure(each, known, options.build.resolve(), options.rounds)
        text += "\n" + sweep.table(results)
        sweep.plot(results, options.build / f"{each.name}.png")
    if not options.sections:
        text += "\n" + simulate(options.build)
    print(text)
    (options.build / "results.md").write_text(text)
    rows = [row for section in chosen[:1] for row in section.rows if row.rivals]
    if rows and rivals:
        plot(rows, rivals, value_of, options.build / "results.png")
    print(f"The results are in {options.build}.", file=sys.stderr)


if __name__ == "__main__":
    main()
