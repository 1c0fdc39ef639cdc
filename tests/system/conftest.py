"""Fixtures for tests that start whole jobs. Run one file with: pytest-3 FILE --build build/openmpi"""
import os
import socket
from pathlib import Path

import pytest

from harness import Site, wait_until
from hosts import Hosts, Slurm


def pytest_addoption(parser):
    parser.addoption("--build", required=True, help="a libdpm build folder")
    parser.addoption("--resilient", action="store_true", help="start jobs with dpm run --resilient, not mpiexec")


def pytest_collection_modifyitems(config, items):
    for item in items:
        if item.get_closest_marker("full") and not os.environ.get("DPM_TEST_FULL"):
            item.add_marker(pytest.mark.skip(reason="slow: run ./dev test --full"))
        if item.get_closest_marker("native_world") and config.getoption("--resilient"):
            item.add_marker(pytest.mark.skip(reason="it is about a job of the native MPI's own launcher"))


@pytest.fixture
def site(request, tmp_path):
    """A fresh folder to run jobs in. The test fails if it leaves a process behind."""
    site = Site(Path(request.config.getoption("--build")).resolve(), tmp_path, request.config.getoption("--resilient"))
    if site.resilient:
        site.environment["DPM_ULFM"] = "1"
        if request.node.get_closest_marker("ordinary_children"):
            site.environment["TEST_RESILIENT_CHILDREN"] = "false"
    yield site
    # pytest shows this if the test has failed, whichever job it was looking at.
    if request.config.getoption("capture") != "no":
        print(*(f"{job.process.args}:\n{job.output[-2000:]}" for job in site.jobs[:8] if job.log.exists()), sep="\n")
    assert site.close() == [], "processes were left behind"


@pytest.fixture
def hosts(site):
    """Three hosts, n1 to n3, in network namespaces."""
    hosts = Hosts(site)
    yield hosts
    wait_until(lambda: not site.processes(), 5)
    left = site.processes()
    hosts.close()
    assert left == {}, "processes were left behind"


@pytest.fixture
def child_host(request, site):
    """The name of the host that children run on. For "remote", jobs start on n1, and spawn onto n2."""
    if request.param == "local":
        return socket.gethostname()
    site.skip_if_thread_sanitized("crashes a shell that loads it without libdpm")
    site.prefix = request.getfixturevalue("hosts").on("n1", [])
    site.environment["TEST_CHILD_HOSTS"] = "n2"
    return "n2"


@pytest.fixture
def slurm(hosts):
    """Those hosts as the nodes of a Slurm cluster, with two processors each."""
    return Slurm(hosts)


@pytest.fixture
def other(site):
    """The build for the other MPI, which is the sibling folder of that name."""
    build = site.build.parent / ("mpich" if site.mpi_family == "openmpi" else "openmpi")
    if site.sanitize or not (build / "tests/system/programs/partners").exists():
        pytest.skip(f"needs a plain build, and another in {build}")
    (site.folder / "other").mkdir()
    return Site(build, site.folder / "other", site.resilient)
