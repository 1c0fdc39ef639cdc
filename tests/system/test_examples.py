"""Runs every example as the guide tells a user to, and checks that the manual quotes them truly."""
import re
import textwrap

import pytest

from harness import ROOT
from mpi_header import compile_with
from pythons import python_for


def start(site, name, *arguments, launcher=()):
    """With no preloading: the examples are linked with libdpm."""
    return site.start_command([*launcher, site.build / "examples" / name, *arguments])


def test_the_demo_finds_pi(site):
    assert "pi is 3.1415926536" in start(site, "demo").succeed()


def test_the_farm_survives_a_killed_worker(site):
    output = start(site, "farm").succeed()
    assert "ended with code 137" in output and output.count("goes to a new worker") == 1
    assert "there are 78498 primes below 1000000" in output


def test_the_elastic_job_grows_and_shrinks(site):
    output = start(site, "elastic", launcher=[site.mpiexec, "-n", 2]).succeed()
    assert re.findall(r"ran on (\d)", output) == list("24542") and "pi is about 3.141592" in output


def test_the_resilient_solver_loses_ranks_and_gets_the_undisturbed_result(site):
    site.skip_if_thread_sanitized("must be preloaded ahead of libdpm, which dpm run does not do")

    def solve(*accidents):
        output = start(site, "resilient", *accidents, launcher=[site.dpm, "run", "--resilient", "-n", 6]).succeed()
        assert output.count("was killed") == len(accidents)
        return re.findall(r"from step (\d+)", output), re.findall(r"on 6 ranks, the checksum is (\w+)", output)
    steps, [checksum] = solve()
    assert steps == ["0"]
    steps, checksums = solve("120:2", "270:0", "270:3")
    assert set(steps) == {"0", "100", "250"} and checksums == [checksum]
    # Rank 5 has the only copy of rank 4's piece.
    assert solve("120:4", "120:5")[1] == [checksum]


def test_the_server_computes_between_its_clients(site):
    server = start(site, "server")
    answers = [re.search(r"pi is 3\.1415\d+ after (\d+)", start(site, "server", word).succeed())
               for word in ("ask", "ask", "stop")]
    server.succeed()
    first, second, third = (int(answer[1]) for answer in answers)
    assert first < second < third


def test_solvers_on_two_mpis_agree(site):
    other = "mpich" if site.mpi_family == "openmpi" else "openmpi"
    program = site.build.parent / other / "examples/coupled"
    if site.build.name != site.mpi_family or not program.exists():
        pytest.skip("needs both presets' builds")
    job = start(site, "coupled", program, other)
    job.succeed()
    # With no launcher to wait for it, the child may be the last to exit.
    for mpi in ("Open MPI", "MPICH"):
        job.await_output(f"{mpi} finds 50.00 degrees")


def test_the_mpi4py_pool_maps(site):
    assert "6171 takes 261 steps" in site.run(python_for(site), ROOT / "examples/pool.py", ranks=0)


def test_fortran_workers_serve_the_demo(site):
    site.skip_if_thread_sanitized("cannot be loaded late, as it would be into the worker")
    compile_with(site, "mpifort", ROOT / "examples/worker.f90", "-o", "worker")
    assert "pi is 3.1415926536" in start(site, "demo", "./worker").succeed()


def test_each_snippet_in_the_manual_is_part_of_an_example():
    sources = [path.read_text() for path in (ROOT / "examples").iterdir() if path.is_file()]
    snippets = [(page.name, snippet) for page in [ROOT / "README.md", *ROOT.glob("docs/*.md")]
                for snippet in re.findall(r"^```(?:c|cpp|python|fortran)\n(.*?)^```", page.read_text(), re.M | re.S)]
    assert snippets
    for page, snippet in snippets:
        forms = [textwrap.indent(snippet, " " * depth) for depth in range(0, 14, 2)]
        assert any(form in source for form in forms for source in sources), f"in {page}:\n{snippet}"
