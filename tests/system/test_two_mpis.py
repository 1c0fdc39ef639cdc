"""An Open MPI job and an MPICH job together. The other MPI's build is the sibling folder."""
import pytest

from spawner import facts, spawn_error, words


def test_jobs_of_two_mpis_connect_merge_and_exchange_derived_types(site, other):
    server = site.start("partners", "by_name", ranks=2)
    site.start_command(other.command("partners", "by_name", "client", ranks=2)).succeed()
    assert "4 worked together" in server.succeed()


def test_a_program_of_the_other_mpi_is_spawned(site, other):
    output = site.run("partners", "by_spawn", other.program("partners"), "personality", other.mpi_family, ranks=2)
    assert "4 worked together" in output


@pytest.mark.full
def test_a_child_of_the_other_mpi_spawns_programs_of_its_own(site, other):
    request = words(f"1 {other.program('spawner')} personality={other.mpi_family} -- child nest 1 self")
    assert facts(site.run(*request, ranks=0), "mpi") == [other.mpi_family] * 2


@pytest.mark.full
def test_the_other_mpi_s_launcher_starts_its_programs_on_other_hosts(site, other, hosts):
    job = hosts.start("n1", "partners", "by_spawn", other.program("partners"), "personality", other.mpi_family,
                      "host", "n2,n3")
    assert "3 worked together" in job.succeed()


@pytest.mark.full
def test_a_missing_build_for_the_other_mpi_is_named(site):
    request = words(f"1 self personality={'mpich' if site.mpi_family == 'openmpi' else 'ompi'}")
    assert "DPM_OTHER_LIBRARY" in spawn_error(site.run(*request, ranks=0, env={"DPM_OTHER_LIBRARY": "/none"}))


def test_the_wrong_build_stops_a_program_with_one_line_that_names_the_right_one(site, other):
    job = site.start(other.program("spawner"), "spawn", ranks=0)
    assert job.wait() == 1
    assert job.output.endswith(f"use libdpm's {other.mpi_family} build\n") and job.output.count("\n") == 1, job.output


def test_the_wrong_build_stops_python_too(site):
    if site.mpi_family == "openmpi":
        pytest.skip("Debian's mpi4py uses Open MPI")
    job = site.start("/usr/bin/python3", "-c", "from mpi4py import MPI", ranks=0)
    assert job.wait() == 1 and job.output.endswith("use libdpm's openmpi build\n"), job.output
