"""A build for one of Debian's MPIs under conda's, where it must work or stop in MPI_Init. `./dev matrix` runs these."""
import re

import pytest

from conda import activated, prefix_of
from harness import ROOT

# Its result is 2 from libdpm, and 1 from a stand-in.
PERSISTENT_SUM = """
    #include <mpi.h>
    #include <stdio.h>
    int main(int argc, char** argv) {
      MPI_Comm inter, both;
      MPI_Request request;
      int one = 1, sum = 0;
      MPI_Init(&argc, &argv);
      MPI_Comm_get_parent(&inter);
      if (inter == MPI_COMM_NULL)
        MPI_Comm_spawn(argv[0], MPI_ARGV_NULL, 1, MPI_INFO_NULL, 0, MPI_COMM_SELF, &inter, MPI_ERRCODES_IGNORE);
      MPI_Intercomm_merge(inter, 0, &both);
      MPI_Allreduce_init(&one, &sum, 1, MPI_INT, MPI_SUM, both, MPI_INFO_NULL, &request);
      MPI_Start(&request);
      MPI_Wait(&request, MPI_STATUS_IGNORE);
      MPI_Request_free(&request);
      printf("sum %d\\n", sum);
      return MPI_Finalize();
    }"""


@pytest.fixture(autouse=True)
def debians_build(site):
    if not site.has_debians_mpi or site.sanitize:
        pytest.skip("needs a plain build for one of Debian's MPIs")
    site.environment["FI_PROVIDER"] = "tcp"


def program_for(site, mpi, source=PERSISTENT_SUM):
    """Conda has no headers for Intel MPI, whose library has the name and the ABI of MPICH's."""
    prefix, headers = prefix_of(mpi), prefix_of("mpich" if mpi == "impi" else mpi)
    (site.folder / "program.c").write_text(source)
    site.start_command(["cc", "program.c", "-o", "program", f"-I{headers}/include", f"-L{prefix}/lib", "-lmpi", "-lm",
                        f"-Wl,-rpath,{prefix}/lib"]).succeed()
    return site.folder / "program"


def needs(site, family):
    if site.mpi_family != family:
        pytest.skip(f"is about the build for {family}")


def test_the_build_for_open_mpi_4_stops_over_open_mpi_5(site):
    needs(site, "openmpi")
    program, prefix = program_for(site, "openmpi"), prefix_of("openmpi")
    jobs = [site.start(program, ranks=0), site.start_command([site.dpm, "run", program]),
            site.start_command([prefix / "bin/mpiexec", "-n", 1, "env", f"LD_PRELOAD={site.library}", program])]
    for job in jobs:
        assert job.wait() != 0 and "sum" not in job.output
        assert re.search(r"MPI_Init: .* built for Open MPI 4\..* uses Open MPI 5\..*-DMPI_HOME", job.output)


def test_dpm_picks_the_build_for_open_mpi_5(site):
    needs(site, "openmpi")
    program, library = program_for(site, "openmpi"), ROOT / "build-matrix/openmpi/lib/libdpm.so"
    if not library.exists():
        pytest.skip(f"needs {library}")
    for launcher in ([site.dpm, "run"], [prefix_of("openmpi") / "bin/mpiexec", "-n", 1, site.dpm, "exec"]):
        job = site.start_command([*launcher, program], env={"DPM_OTHER_LIBRARY": str(library)})
        assert job.succeed().count("sum 2") == 2


@pytest.mark.parametrize("mpi", ["mpich", "mvapich", "impi"])
def test_the_build_for_mpich_serves_its_kin(site, mpi):
    needs(site, "mpich")
    program, prefix = program_for(site, mpi), prefix_of(mpi)
    for launcher in ([site.dpm, "exec"], [site.dpm, "run"], ["mpiexec", "-n", 1, site.dpm, "exec"]):
        job = site.start_command([*activated(prefix), *launcher, program], env={"DPM_LOG": "debug"})
        job.succeed()
        job.await_output("sum 2")
        assert "spawning" in job.output and "sum 1" not in job.output


@pytest.mark.parametrize("mpi", ["mpich", "mvapich", "impi"])
def test_but_not_a_program_with_calls_that_are_newer_than_it(site, mpi):
    needs(site, "mpich")
    program = program_for(site, mpi, PERSISTENT_SUM.replace("MPI_Start(", "MPI_Comm_flush_buffer(both); MPI_Start("))
    job = site.start_command([*activated(prefix_of(mpi)), *site.command(program, ranks=0)])
    assert job.wait() == 1 and "imports MPI_Comm_flush_buffer, which this build does not know" in job.output, job.output


def test_mpi4py_4_is_stopped_too(site):
    prefix = prefix_of(site.mpi_family)
    job = site.start(prefix / "bin/python", "-c", "from mpi4py import MPI", ranks=0)
    assert job.wait() == 1 and re.fullmatch(f"libdpm: .* the program uses .* 5.*{prefix}.*\n", job.output), job.output


@pytest.mark.parametrize("mpi", ["mpich", "impi"])
def test_one_program_and_one_build_serve_each_mpi_with_the_standard_abi(site, mpi):
    needs(site, "mpich")
    headers, library = prefix_of("mpich"), ROOT / "build-matrix/mpi-abi/lib/libdpm.so"
    if not library.exists():
        pytest.skip(f"needs {library}")
    (site.folder / "program.c").write_text(PERSISTENT_SUM)
    site.start_command([headers / "bin/mpicc_abi", "-cc=cc", "program.c", "-o", "program"]).succeed()
    start = [*activated(prefix_of(mpi)), "env", f"LD_LIBRARY_PATH={prefix_of(mpi)}/lib"]
    job = site.start_command([*start, site.dpm, "run", "./program"], env={"DPM_OTHER_LIBRARY": str(library)})
    assert job.succeed().count("sum 2") == 2

    job = site.start_command([*start, *site.command(site.folder / "program", ranks=0)])
    assert job.wait() == 1 and job.output.endswith("use libdpm's mpi-abi build\n"), job.output
