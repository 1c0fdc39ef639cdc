"""The Fortran modules of libdpm's extensions."""
import re
import socket

import pytest

from harness import ROOT, TESTS
from mpi_header import compile_with

MODULES = ROOT / "fortran/dpm.f90"


def linking(prefix):
    return [f"-L{prefix}/lib", "-ldpm", f"-Wl,-rpath,{prefix}/lib", "-o", "program"]


@pytest.mark.parametrize("interface", ["USE_MPI", "USE_MPI_F08"])
def test_every_extension(site, interface):
    site.skip_if_sanitized()
    compile_with(site, "mpifort", "-std=f2018", "-Wall", "-Werror", "-c", MODULES)
    compile_with(site, "mpifort", f"-D{interface}", "-O2", "-fallow-argument-mismatch", "-ffree-line-length-none",
                 TESTS / "system/clients/extensions.F90", "dpm.o", *linking(site.build))
    settings = {"DPM_ULFM": "1", "EXPECTED_HOST": socket.gethostname()}
    assert site.start_command([site.dpm, "run", "-n", 2, "./program"], env=settings).succeed().count("finished") == 2


@pytest.mark.full
def test_the_example_builds_with_the_installed_modules_and_ends_its_worker(site):
    site.skip_if_sanitized()
    prefix = site.folder / "installed"
    site.start_command(["cmake", "--install", site.build, "--prefix", prefix]).succeed()
    compile_with(site, "mpifort", prefix / "include/dpm.f90", ROOT / "examples/watchdog.f90", *linking(prefix))
    assert "the worker ended with code 143" in site.start_command([prefix / "bin/dpm", "run", "./program"]).succeed()


def test_the_modules_have_every_call_of_the_header():
    declared = re.findall(r"^int (?:DPM|MPIX)_(\w+)\(", (ROOT / "api/include/dpm.h").read_text(), re.M)
    for module in MODULES.read_text().split("\nmodule ")[2:]:
        public = module[:module.index("\ncontains")]
        assert [name for name in declared if not re.search(rf"\bDPM_{name}\b", public)] == []
