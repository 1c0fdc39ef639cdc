"""The conda packages, each installed in a fresh environment. `./dev conda` builds them and runs these."""
import os
import re
import shlex
import shutil
import subprocess
from pathlib import Path

import pytest

from conda import activated
from harness import ROOT

INSTALL_DEADLINE = 900


@pytest.fixture
def install(site):
    """Makes an environment with these packages and the build for that MPI."""
    def create(mpi, *packages):
        channel = Path(os.environ.get("DPM_TEST_CHANNEL", "/nonexistent")).resolve()
        if not list(channel.glob(f"linux-*/libdpm-*-mpi_{mpi}_*")):
            pytest.skip(f"needs the package for {mpi}: run ./dev conda")
        site.start_command(["micromamba", "create", "--yes", "--quiet", "--prefix", prefix, "--channel", channel,
                            "--channel", "conda-forge", *packages]).succeed(INSTALL_DEADLINE)
        return prefix

    prefix = site.folder / "environment"
    site.environment["FI_PROVIDER"] = "tcp"
    yield create
    shutil.rmtree(prefix, ignore_errors=True)


def follow_readme(site, install, heading, mpi, *more):
    """Runs the commands under that heading, beside a copy of the examples, and gives their output."""
    block = re.search(f"## {heading}\n.*?```sh\n(.*?)```", (ROOT / "README.md").read_text(), re.DOTALL)[1]
    installation, _, commands = block.partition("\n")
    packages = shlex.split(installation.removeprefix("conda install -c ./build/conda -c conda-forge"), comments=True)
    prefix = install(mpi, *(mpi if package == "openmpi" else package for package in packages), *more)
    shutil.copytree(ROOT / "examples", site.folder / "examples")
    output = site.start_command([*activated(prefix), "sh", "-ec", commands], env={"DPM_LOG": "debug"}).succeed(300)
    # The native MPI's own spawn could give the same result.
    assert "spawning" in output, output
    return output


@pytest.mark.parametrize("mpi", ["openmpi", "mpich", "mvapich"])
def test_the_readme_s_way_in_for_c(site, install, mpi):
    assert "pi is 3.14159" in follow_readme(site, install, "From C", mpi)


@pytest.mark.parametrize("mpi", ["openmpi", "mpich"])
def test_the_readme_s_way_in_for_python(site, install, mpi):
    assert "[0, 1, 4, 9, 16, 25, 36, 49, 64, 81]" in follow_readme(site, install, "From Python", mpi)


def test_the_package_for_intel_mpi_runs_the_demo(site, install):
    headers = install("mpich", "mpich").rename(site.folder / "mpich")
    prefix = install("impi", "libdpm", "impi_rt")
    site.start_command(["cc", ROOT / "examples/demo.c", "-o", "demo", f"-I{headers}/include", f"-L{prefix}/lib",
                        "-lmpi", "-lm"]).succeed()
    shutil.rmtree(headers)
    output = site.start_command([*activated(prefix), "dpm", "run", "./demo"], env={"DPM_LOG": "debug"}).succeed()
    assert "pi is 3.14159" in output and "spawning" in output


@pytest.mark.parametrize("mpi", ["openmpi", "mpich"])
def test_the_demo_runs_on_glibc_2_28(site, install, mpi):
    """In a root folder that holds only conda's copy of that glibc, and the environment."""
    if os.geteuid() != 0 or subprocess.run(["unshare", "--mount", "true"]).returncode != 0:
        pytest.skip("changing the root folder needs root")
    site.environment["CONDA_OVERRIDE_GLIBC"] = "2.28"
    prefix = install(mpi, "libdpm", mpi, "c-compiler", "sysroot_linux-64=2.28")
    site.start_command([*activated(prefix), "mpicc", ROOT / "examples/demo.c", "-o", "demo", "-lm"]).succeed()
    sysroot, = prefix.glob("*-conda-linux-gnu/sysroot")
    script = """mkdir -p root/lib64 root/proc root/sys root/dev root/tmp "root$PWD"
        mount --bind "$0/lib64" root/lib64
        for folder in /proc /sys /dev; do mount --rbind $folder root$folder; done
        mount --bind . "root$PWD"
        exec unshare --root root --wd "$PWD" "$@" """
    enter = ["unshare", "--mount", "sh", "-ec", script, sysroot]
    assert "version 2.28" in site.start_command([*enter, "/lib64/libc.so.6"]).succeed()
    output = site.start_command([*enter, prefix / "bin/dpm", "run", "./demo"], env={"DPM_LOG": "debug"}).succeed()
    assert "pi is 3.14159" in output and "spawning" in output
