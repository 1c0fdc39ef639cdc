"""The Python package: its import, and the extensions."""
import shutil
import signal

import pytest

from harness import ROOT, TESTS, local_and_remote
from pythons import python_for, run_python, run_scenario, start_python

SCRIPT = "with_dpm.py"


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


@pytest.mark.full
def test_mpi4py_s_own_pool_needs_only_the_import(site):
    (site.folder / "pool.py").write_text("import dpm\n" + (ROOT / "examples/pool.py").read_text())
    output = run_python(site, "pool.py", env={"DPM_LOG": "debug"})
    assert "6171 takes 261 steps" in output and "spawning" in output


@pytest.mark.full
def test_mpi4py_s_settings_can_follow_the_import(site):
    script = """import dpm, mpi4py
mpi4py.rc.initialize = False
from dpm.futures import PoolExecutor
from mpi4py import MPI
assert not MPI.Is_initialized()
MPI.Init_thread(MPI.THREAD_FUNNELED)
PoolExecutor()"""
    job = start_python(site, "-c", script, env={"MPI4PY_RC_FINALIZE": "1"})
    assert job.wait() == 1 and "RuntimeError: a pool needs MPI to be initialized with THREAD_MULTIPLE" in job.output


@pytest.mark.parametrize("first, complaint", [
    ("mpi4py.rc.initialize = False; from mpi4py import MPI", "mpi4py.MPI was imported before dpm"),
    ("ctypes.CDLL(importlib.util.find_spec('mpi4py.MPI').origin, ctypes.RTLD_GLOBAL)", "an MPI library was loaded")])
def test_an_mpi_before_dpm_is_an_error_that_says_so(site, first, complaint):
    job = start_python(site, "-c", f"import ctypes, importlib.util, mpi4py; {first}; import dpm")
    assert job.wait() == 1 and f"ImportError: {complaint}" in job.output and "Put `import dpm` above" in job.output


@pytest.mark.full
def test_the_order_does_not_matter_where_libdpm_is_preloaded(site):
    script = "from mpi4py import MPI; import dpm; print(dpm.spawn('true', maxprocs=0).remote_size)"
    assert run_python(site, "-c", script, launcher=[site.dpm, "exec"]) == "0\n"


def test_the_package_of_another_mpi_s_build_takes_the_build_that_fits(site, other):
    script = "import dpm; print(open('/proc/self/maps').read())"
    loaded = run_python(site, "-c", script, env={"PYTHONPATH": str(other.build / "python")})
    assert str(site.library) in loaded and str(other.library) not in loaded


def test_where_no_build_fits_the_import_names_both_mpis(site, other):
    python_for(site)
    alone = site.folder / "alone"
    for part in "bin", "lib", "libexec":
        shutil.copytree(other.build / part, alone / part, symlinks=True)
    shutil.copytree(ROOT / "python", alone / "python")
    job = start_python(site, "-c", "import dpm", env={"PYTHONPATH": str(alone / "python")})
    assert job.wait() == 1
    assert all(text in job.output for text in ["ImportError: there is no libdpm for mpi4py", "Open MPI", "MPICH"])


@local_and_remote
def test_spawns_and_job_handles(site, child_host):
    run_scenario(site, SCRIPT, "spawns", env={"EXPECTED_HOST": child_host})


@pytest.mark.full
def test_a_warm_spawn_gets_a_parked_child(site):
    run_scenario(site, SCRIPT, "warm")


def test_ports_can_be_cancelled_and_awaited(site):
    run_scenario(site, SCRIPT, "ports", launcher=site.launcher(2))


@pytest.mark.full
@pytest.mark.parametrize("call", ["spawn", "ispawn", "iaccept"])
def test_ctrl_c_ends_a_wait_and_the_program(site, call):
    job = start_python(site, TESTS / "system/clients" / SCRIPT, f"interrupted_{call}")
    assert job.wait() == -signal.SIGINT and job.output.endswith("KeyboardInterrupt\n"), job.output


@local_and_remote
def test_survivors_agree_revoke_and_shrink(site):
    run_scenario(site, SCRIPT, "survivors", launcher=[site.dpm, "run", "-n", 2], env={"DPM_ULFM": "1"})


@pytest.mark.full
def test_a_resilient_world_goes_on_without_a_rank(site):
    job = start_python(site, TESTS / "system/clients" / SCRIPT, "resilient",
                       launcher=[site.dpm, "run", "--resilient", "-n", 3])
    job.wait()
    assert job.output.count("finished") == 2 and "Traceback" not in job.output, job.output


@pytest.mark.full
def test_the_example(site):
    assert "[0, 1, 4]\n3 children ended with code 0\n" in run_python(site, ROOT / "examples/spawn.py")
