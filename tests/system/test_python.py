"""The Python package: its import, and the extensions."""
import pytest

from harness import ROOT, local_and_remote
from pythons import run_python, run_scenario, start_python


def two_ranks(site):
    return [site.mpiexec, "-n", 2]


def test_import_dpm_is_all_that_an_mpi4py_program_needs(site):
    script = site.folder / "plain.py"
    script.write_text("""import dpm, sys
assert "mpi4py.MPI" not in sys.modules
from mpi4py import MPI
print(MPI.Open_port())
if parent := MPI.Comm.Get_parent():
    parent.Disconnect()
else:
    MPI.COMM_SELF.Spawn(sys.executable, [__file__]).Disconnect()
""")
    assert [line[:3] for line in run_python(site, script).splitlines()] == ["dpm", "dpm"]


def test_mpi4py_before_dpm_is_an_error_that_says_so(site):
    job = start_python(site, "-c", "import mpi4py; mpi4py.rc.initialize = False; from mpi4py import MPI; import dpm")
    assert job.wait() == 1 and "ImportError: mpi4py.MPI was imported before dpm" in job.output


def test_the_order_does_not_matter_where_libdpm_is_preloaded(site):
    script = "from mpi4py import MPI; import dpm; print(dpm.spawn('true', maxprocs=0).remote_size)"
    assert run_python(site, "-c", script, launcher=[site.dpm, "exec"]) == "0\n"


@local_and_remote
def test_spawns_and_job_handles(site, child_host):
    run_scenario(site, "with_dpm.py", "spawns", env={"EXPECTED_HOST": child_host})


@pytest.mark.full
def test_a_warm_spawn_gets_a_parked_child(site):
    run_scenario(site, "with_dpm.py", "warm")


def test_ports_can_be_cancelled_and_awaited(site):
    run_scenario(site, "with_dpm.py", "ports", launcher=two_ranks(site))


def test_survivors_agree_revoke_and_shrink(site):
    run_scenario(site, "with_dpm.py", "survivors", launcher=two_ranks(site), env={"DPM_ULFM": "1"})


def test_the_example(site):
    assert "[0, 1, 4]\n3 children ended with code 0\n" in run_python(site, ROOT / "examples/spawn.py")
