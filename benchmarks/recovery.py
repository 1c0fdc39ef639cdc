"""Times the recovery from a killed rank, under dpm run --resilient and under Open MPI 5's own ULFM."""
import argparse
import json
import statistics
import sys
import tempfile
from pathlib import Path

from resilient_world import verdict
from setups import SOURCES, Setup, at_prefix

ROUNDS = 7
# Open MPI's ranks would otherwise probe network fabrics as they start, and spin through their time slices.
TUNED = {"OMPI_MCA_pml": "ob1", "OMPI_MCA_mpi_yield_when_idle": "1"}


def resilient(name: str, build: Path, environment: dict[str, str]) -> Setup:
    mpicc = json.loads((build / "native_mpi.json").read_text())["mpicc"]
    compiler = [mpicc, f"-I{SOURCES.parent}/api/include", f"-L{build}/lib", f"-Wl,-rpath,{build}/lib", "-ldpm"]
    return Setup(name, compiler, [f"{build}/bin/dpm", "run", "--resilient"], environment)


def with_ulfm(name: str, prefix: Path, environment: dict[str, str]) -> Setup:
    setup = at_prefix(name, prefix, environment)
    setup.launcher += ["--with-ft", "ulfm"]
    return setup


def measure(setup: Setup, ranks: int, folder: Path, seconds: float) -> dict[str, float]:
    """Prints a row, and gives the medians of the rounds that were completed."""
    figures = setup.run(setup.compile("recovery", folder), ranks, [str(ROUNDS)], {}, seconds)
    samples = {stage: [value for name, value in figures.items() if name.startswith(stage)]
               for stage in ("shrunk", "whole")}
    medians = {stage: statistics.median(values) for stage, values in samples.items() if values}
    cells = [f"{medians[stage]:.1f} ms" if stage in medians else "none" for stage in samples]
    print(f"| {setup.name} | {ranks} | {' | '.join(cells)} | {len(samples['whole'])} of {ROUNDS} |", flush=True)
    return medians


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--build", type=Path, default=SOURCES.parent / "build/openmpi", help="a libdpm build folder")
    parser.add_argument("--openmpi5", type=Path, help="the prefix of an Open MPI 5 to compare with")
    parser.add_argument("--ranks", type=int, default=32, help="the size of the world; at least 2")
    parser.add_argument("--seconds", type=float, default=30, help="after which a run is ended for hanging")
    options = parser.parse_args()
    build = options.build.resolve()
    setups = [resilient("libdpm", build, {}), resilient("libdpm, warm spawn", build, {"DPM_STANDBY": "1"})]
    if options.openmpi5:
        setups += [with_ulfm("Open MPI 5", options.openmpi5, {}),
                   with_ulfm("Open MPI 5, tuned", options.openmpi5, TUNED)]
    print("| From the kill | Ranks | To a shrunk communicator | To a whole world | Recoveries completed |")
    print("| --- | ---: | ---: | ---: | ---: |")
    with tempfile.TemporaryDirectory() as folder:
        cold, warm, *rivals = [measure(setup, options.ranks, Path(folder), options.seconds) for setup in setups]
    if not cold or not warm:
        sys.exit("libdpm has not recovered")
    verdicts = [verdict("Shrunk within 20 ms", cold["shrunk"] <= 20)]
    if times := [rival["whole"] for rival in rivals if rival]:
        for what, ours, goal in ("Whole", cold, 10), ("With warm spawn, whole", warm, 100):
            ratio = min(times) / ours["whole"]
            verdicts.append(verdict(f"{what} {goal}x sooner than Open MPI 5 at its best ({ratio:.1f}x)", ratio >= goal))
    return 0 if all(verdicts) else 1


if __name__ == "__main__":
    sys.exit(main())
