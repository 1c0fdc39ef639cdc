"""ULFM's calls, among the ranks of a resilient job and among ordinary jobs."""
import os
import re
import signal
from pathlib import Path

import pytest

from harness import TESTS, wait_until
from mpi_header import compile_with
from pythons import python_for, run_python
from test_fortran import linking

SCENARIOS = [("revoking", 5), ("revoking_past_the_dead", 3), ("acknowledging", 3), ("wildcards", 3), ("nonblocking", 4),
             ("dying_inside", 3), ("finalized_member", 5), ("intercommunicator", 2), ("bad_arguments", 5),
             ("revoking_constructors", 5)]
KILLS = 1000 if os.environ.get("DPM_TEST_SOAK") else 100 if os.environ.get("DPM_TEST_FULL") else 20
SEED = os.environ.get("DPM_TEST_SEED", "1")


def make_resilient(site):
    site.skip_if_thread_sanitized("must be preloaded ahead of libdpm, which dpm run does not do")
    site.resilient = True


def start(site, members, *arguments, over=None, **settings):
    """Five members: the ranks of a resilient job, or a job each."""
    if members == "ranks":
        make_resilient(site)
        return site.start_command(site.command("ulfm", *arguments, ranks=5, over=over), env=settings)
    site.resilient = False
    return site.start("ulfm", *arguments, env={"DPM_ULFM": "1", **settings})


@pytest.mark.parametrize("members", ["ranks", "jobs"])
@pytest.mark.parametrize("scenario, survivors", SCENARIOS)
def test_ulfm(site, members, scenario, survivors):
    assert start(site, members, scenario).succeed().count("survived") == survivors


@pytest.mark.full
@pytest.mark.parametrize("scenario, survivors", SCENARIOS)
def test_ulfm_on_several_hosts(site, hosts, scenario, survivors):
    site.prefix = hosts.on("n1", [])
    assert start(site, "ranks", scenario, over=["n2:2", "n1:1", "n3:2"]).succeed().count("survived") == survivors


def test_an_ordinary_job_keeps_the_old_error_classes(site):
    assert start(site, "jobs", "old_classes", DPM_ULFM="0").succeed().count("survived") == 4


def test_the_native_world_can_agree_and_shrink(site):
    site.resilient = False
    assert site.run("ulfm", "native_world", ranks=2).count("survived") == 2


@pytest.mark.parametrize("interface", ["MPIF_H", pytest.param("USE_MPI", marks=pytest.mark.full)])
def test_fortran_has_the_calls_under_their_own_names(site, interface):
    site.skip_if_sanitized()
    make_resilient(site)
    compile_with(site, "mpifort", f"-D{interface}", TESTS / "system/clients/ulfm.F90", *linking(site.build))
    assert site.start_command([*site.launcher(3), "./program"]).succeed().count("2 survive") == 2


def test_mpi4py_s_own_methods_work(site):
    make_resilient(site)
    probe = ("import mpi4py; mpi4py.rc.initialize = False; from mpi4py import MPI; "
             "print(getattr(MPI, 'ERR_REVOKED', MPI.ERR_UNKNOWN) != MPI.ERR_UNKNOWN)")
    if "True" not in site.start_command([python_for(site), "-c", probe]).succeed():
        pytest.skip("this mpi4py was built without ULFM")
    output = run_python(site, TESTS / "system/clients/with_ulfm.py", launcher=site.launcher(3))
    assert output.count("[1, 2]") == 2, output


def is_stopped(pid):
    return all("\nState:\tT" in status.read_text() for status in Path(f"/proc/{pid}/task").glob("*/status"))


@pytest.mark.parametrize("members", ["ranks", "jobs"])
def test_a_failure_takes_effect_before_the_leaving_that_it_causes(site, members):
    job = start(site, members, "leaver", DPM_LOG="debug")
    assert wait_until((site.folder / "observer").exists), job.output
    observer = int((site.folder / "observer").read_text())
    os.kill(observer, signal.SIGSTOP)
    assert wait_until(lambda: is_stopped(observer))
    earlier = job.output.count("finalizing: waiting for")
    (site.folder / "stopped").touch()
    assert wait_until(lambda: job.output.count("finalizing: waiting for") > earlier), job.output
    os.kill(observer, signal.SIGCONT)
    (site.folder / "continued").touch()
    assert "survived" in job.succeed()


@pytest.mark.parametrize("ranks, kills", [(8, KILLS), pytest.param(40, KILLS // 10, marks=pytest.mark.full)])
def test_a_world_stays_of_one_mind_through_kills_at_any_moment(site, ranks, kills):
    make_resilient(site)
    output = site.run("ulfm_soak", "soak", ranks, kills, SEED, ranks=ranks, seconds=60 + kills)
    ends = re.findall(r"(whole after (\d+) kills .*) and (\d+) descriptors", output)
    assert len(ends) == ranks and len({history for history, _, _ in ends}) == 1, output
    assert output.count("killed by signal 9") >= int(ends[0][1]) >= kills
    assert max(int(descriptors) for _, _, descriptors in ends) < 40 + 2 * ranks
    assert site.close() == [] and site.temporary_files() == []
    print(f"\n{site.mpi_family}, {ranks} ranks: {ends[0][0]}")
