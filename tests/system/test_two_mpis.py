"""An Open MPI job and an MPICH job together. The other MPI's build is the sibling folder."""
import pytest

from harness import Site
from spawner import facts, spawn_error, words


@pytest.fixture
def other(site):
    build = site.build.parent / ("mpich" if site.host == "openmpi" else "openmpi")
    if site.sanitize or not (build / "tests/system/programs/partners").exists():
        pytest.skip(f"needs a plain build, and another in {build}")
    (site.folder / "other").mkdir()
    return Site(build, site.folder / "other")


def test_jobs_of_two_mpis_connect_merge_and_exchange_derived_types(site, other):
    server = site.start("partners", "by_name", ranks=2)
    site.start_command(other.command("partners", "by_name", "client", ranks=2)).succeed()
    assert "4 worked together" in server.succeed()


def test_a_program_of_the_other_mpi_is_spawned(site, other):
    output = site.run("partners", "by_spawn", other.program("partners"), "personality", other.host, ranks=2)
    assert "4 worked together" in output


def test_a_child_of_the_other_mpi_spawns_programs_of_its_own(site, other):
    request = words(f"1 {other.program('spawner')} personality={other.host} -- child nest 1 self")
    assert facts(site.run(*request, ranks=0), "mpi") == [other.host] * 2


def test_the_other_mpi_s_launcher_starts_its_programs_on_other_hosts(site, other, hosts):
    job = hosts.start("n1", "partners", "by_spawn", other.program("partners"), "personality", other.host, "host", "n2,n3")
    assert "3 worked together" in job.succeed()


def test_a_missing_build_for_the_other_mpi_is_named(site):
    request = words(f"1 self personality={'mpich' if site.host == 'openmpi' else 'ompi'}")
    assert "DPM_OTHER_LIBRARY" in spawn_error(site.run(*request, ranks=0, env={"DPM_OTHER_LIBRARY": "/none"}))
