"""Finds the Python whose mpi4py goes with a build's MPI, and runs scripts with the build's package."""
import os
from pathlib import Path

import pytest

from harness import DEADLINE, TESTS

# As most users have them, whatever the tests were started with.
PLAIN_PYTHON = {"PYTHONUNBUFFERED": "", "PYTHONDONTWRITEBYTECODE": ""}


def python_for(site):
    """DPM_TEST_PYTHON, else Debian's for Debian's Open MPI, else the one in the MPI's prefix."""
    if "DPM_TEST_PYTHON" in os.environ:
        return os.environ["DPM_TEST_PYTHON"]
    if site.has_debians_mpi and site.mpi_family == "openmpi":
        return "/usr/bin/python3"
    prefix = Path(site.mpicc).parent.parent
    if site.has_debians_mpi or not list(prefix.glob("lib/python3*/site-packages/mpi4py")):
        pytest.skip("there is no mpi4py for this MPI")
    return str(prefix / "bin/python3")


def python_environment(site):
    site.skip_if_sanitized()
    # Without the last, Open MPI spends 0.2 s of each start on probing network fabrics.
    return {**PLAIN_PYTHON, "PYTHONPATH": str(site.build / "python"), "OMPI_MCA_pml": "ob1"}


def start_python(site, *arguments, env=None, launcher=(), **options):
    """With no preloading."""
    environment = {**python_environment(site), **(env or {})}
    return site.start_command([*launcher, python_for(site), *arguments], env=environment, **options)


def run_python(site, *arguments, seconds=DEADLINE, **options):
    return site.finish(start_python(site, *arguments, **options), seconds)


def run_scenario(site, script, name, **options):
    output = run_python(site, TESTS / "system/clients" / script, name, **options)
    assert "finished" in output and "Traceback" not in output, output
    return output
