"""Programs that know nothing of libdpm: Fortran, mpi4py, profilers, and the habits of real applications."""
import socket
import subprocess

import pytest

from harness import TESTS, local_and_remote, wait_until
from mpi_header import compile_with, declared_calls
from pythons import python_for

CLIENTS = TESTS / "system/clients"


def run(site, *arguments, **options):
    """The children's output too, although with no launcher nothing waits for them."""
    job = site.start(*arguments, **options)
    job.succeed()
    wait_until(lambda: not site.processes())
    return job.succeed()


def run_if_the_native_mpi_can(site, *arguments, **options):
    output = run(site, *arguments, **options)
    if "the host lacks it" in output:
        pytest.skip("the native MPI is too old for this")
    return output


@pytest.mark.parametrize("interface", ["MPIF_H", "USE_MPI", "USE_MPI_F08"])
def test_fortran(site, interface):
    compile_with(site, "mpicc", "-c", CLIENTS / "handles.c")
    compile_with(site, "mpifort", f"-D{interface}", "-fallow-argument-mismatch", "-ffree-line-length-none",
                 CLIENTS / "fortran.F90", "handles.o", "-o", "fortran")
    assert run(site, site.folder / "fortran", ranks=0, env={"MPIEXEC_UNIVERSE_SIZE": "7"}).count("finished") == 3
    assert sorted(path.name for path in site.folder.glob("got *")) == [
        "got 0 0 .", "got 0 2 two words.", "got 1 0 .", "got 1 1 second."]


@pytest.mark.parametrize("scenario, ranks, finishers", [
    ("traffic", 2, 4), ("callbacks", 0, 2), ("pools", 0, 1), ("windows", 0, 3)])
def test_mpi4py(site, scenario, ranks, finishers):
    output = run(site, python_for(site), CLIENTS / "with_mpi4py.py", scenario, ranks=ranks)
    assert output.count("finished") == finishers


def test_mpi4py_closes_the_socket_straight_after_a_join(site):
    python, jobs = python_for(site), []
    for end in socket.socketpair():
        with end:
            jobs.append(site.start(python, CLIENTS / "with_mpi4py.py", "join", ranks=0, stdin=end))
    assert all("finished" in job.succeed() for job in jobs)


@pytest.mark.parametrize("client, ranks", [
    ("precice", 4), ("adios2", 1), ("amuse", 0), ("rmpi", 1), ("gptune", 0), ("large_counts", 0), ("mpi_4_1", 0)])
def test_the_habits_of(site, client, ranks):
    run_if_the_native_mpi_can(site, "clients", client, ranks=ranks)


def test_children_of_a_malleable_job_run_on_after_their_parent(site):
    assert run(site, "clients", "malleable").count("ran on") == 2


@pytest.mark.native_world
def test_a_program_that_uses_only_sessions_and_no_dynamic_call_runs_as_it_would_without_libdpm(site):
    output = run_if_the_native_mpi_can(site, "sessions", "static", ranks=2, env={"DPM_LOG": "debug"})
    assert output.split() == ["static", "sum", "2"] * 2


@local_and_remote
@pytest.mark.parametrize("model", ["only", "init_first", "init_later"])
def test_a_session_s_communicator_spawns_and_connects(site, model):
    if site.resilient and model != "init_first":
        job = site.start("sessions", model, ranks=2)
        if job.wait() != 0 and "PMIx server unreachable" in job.output:
            assert "the native MPI_Comm_create_from_group failed" in job.output
            pytest.skip("the native MPI makes no communicator from a session in a singleton")
    if site.mpi_family == "openmpi":
        site.environment["TEST_RESILIENT_CHILDREN"] = "false"  # they use only sessions
    output = run_if_the_native_mpi_can(site, "sessions", model, ranks=2)
    assert sorted(output.splitlines()) == ["child sum 2"] * 2 + [f"{model} sum 2"] * 2


@pytest.mark.native_world
def test_processes_with_sessions_spawn_each_by_itself(site):
    assert run_if_the_native_mpi_can(site, "sessions", "alone", ranks=2).count("child sum 2") == 4


def test_a_profiler_ahead_of_libdpm_sees_each_call_once(site):
    # Every argument of MPI's is an integer or a pointer, so one kind of wrapper passes them all on.
    source = "#include <stdio.h>\n#include <unistd.h>\n"
    for name, parameters in declared_calls(site).items():
        if name.startswith("MPI_") and not name.startswith(("MPI_Wti", "MPI_T_")):
            words = [f"a{index}" for index in range(len(parameters))]
            source += f"""__attribute__((weak)) long P{name}();
                long {name}(long {", long ".join(words)}) {{
                  dprintf(2, "call %d {name}\\n", getpid());
                  return P{name}({", ".join(words)});
                }}\n"""
    profiler = site.folder / "profiler.so"
    subprocess.run(["cc", "-shared", "-fPIC", "-xc", "-", "-o", profiler], input=source, text=True, check=True)
    preload = site.preload().replace(str(site.library), f"{profiler}:{site.library}")
    output = run(site, "/usr/bin/env", f"LD_PRELOAD={preload}", site.program("clients"), "profiled", ranks=0)

    calls = {}
    for _, pid, name in (line.split() for line in output.splitlines() if line.startswith("call ")):
        calls.setdefault(pid, []).append(name.removeprefix("MPI_"))
    start = ["Init_thread", "Comm_get_parent"]
    rest = ["Intercomm_merge", "Allreduce", "Allreduce", "Comm_free", "Comm_disconnect", "Finalize"]
    assert list(calls.values()) == [[*start, "Comm_spawn", *rest], [*start, *rest]]
