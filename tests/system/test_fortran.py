"""The Fortran modules of libdpm's extensions."""
import re
import socket

import pytest

from harness import ROOT, TESTS
from mpi_header import compile_with

MODULES = ROOT / "fortran/dpm.f90"


def build(site, *arguments):
    site.skip_if_sanitized()
    library = site.library.parent
    compile_with(site, "mpifort", "-std=f2018", "-Wall", "-Werror", "-c", MODULES)
    compile_with(site, "mpifort", *arguments, "dpm.o", f"-L{library}", "-ldpm", f"-Wl,-rpath,{library}", "-o", "program")
    return site.folder / "program"


@pytest.mark.parametrize("interface", ["USE_MPI", "USE_MPI_F08"])
def test_every_extension(site, interface):
    program = build(site, f"-D{interface}", "-O2", "-fallow-argument-mismatch", "-ffree-line-length-none",
                    TESTS / "system/clients/extensions.F90")
    settings = {"DPM_ULFM": "1", "EXPECTED_HOST": socket.gethostname()}
    assert site.start_command([site.dpm, "run", "-n", 2, program], env=settings).succeed().count("finished") == 2


def test_the_example_gives_up_on_a_slow_worker(site):
    output = site.start_command([site.dpm, "run", build(site, ROOT / "examples/watchdog.f90")]).succeed()
    assert "the worker ended with code 143" in output


def test_the_modules_have_every_call_of_the_header():
    declared = re.findall(r"^int (?:DPM|MPIX)_(\w+)\(", (ROOT / "api/include/dpm.h").read_text(), re.M)
    for module in MODULES.read_text().split("\nmodule ")[2:]:
        public = module[:module.index("\ncontains")]
        assert [name for name in declared if not re.search(rf"\bDPM_{name}\b", public)] == []
