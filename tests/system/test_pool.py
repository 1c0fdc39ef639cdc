"""dpm.futures.PoolExecutor."""
import json
import os
import signal
from pathlib import Path

import pytest

from harness import ROOT, TESTS, local_and_remote, wait_until
from pythons import run_python, run_scenario, start_python

SCRIPT = "with_pool.py"


def full(*names):
    return [pytest.param(name, marks=pytest.mark.full) for name in names]


@local_and_remote
@pytest.mark.parametrize("scenario", ["calls", "arrays", "deaths", "retries_and_limits", "ranks",
                                      *full("forks", "under_fire")])
def test_tasks(site, scenario):
    run_scenario(site, SCRIPT, scenario)


@pytest.mark.parametrize("scenario", ["resizing", *full("broken", "slow_spawns", "warm", "nested")])
def test_the_pool(site, scenario):
    run_scenario(site, SCRIPT, scenario)


@pytest.mark.full
@pytest.mark.parametrize("scenario", ["stragglers", "huge_array", "many"])
def test_the_pool_at_length(site, scenario):
    run_scenario(site, SCRIPT, scenario, seconds=300)


@pytest.mark.full
@pytest.mark.parametrize("launcher", ["mpiexec", "resilient"])
def test_each_rank_of_a_job_can_have_a_pool(site, launcher):
    words = site.launcher(2) if launcher == "mpiexec" else [site.dpm, "run", "--resilient", "-n", 2]
    assert run_scenario(site, SCRIPT, "in_a_job", launcher=words).count("finished") == 2


def test_workers_go_to_the_allocation_s_other_hosts(site, hosts):
    (site.folder / "allocation").write_text("n1:2\nn2:1\nn3:1\n")
    site.prefix = hosts.on("n1", [])
    run_scenario(site, SCRIPT, "hosts", env={"DPM_HOSTFILE": "allocation"})


@pytest.mark.full
def test_workers_go_to_the_nodes_of_a_slurm_allocation(site, slurm):
    job = start_python(site, TESTS / "system/clients" / SCRIPT, "nodes",
                       launcher=slurm.hosts.on("n1", ["salloc", "--quiet", "--nodes=3", "--ntasks=6"]))
    assert "finished" in job.succeed()


@pytest.mark.full
def test_a_lost_host_costs_only_its_own_task(site, hosts):
    (site.folder / "allocation").write_text("n1:2\nn2:1\n")
    job = start_python(site, TESTS / "system/clients" / SCRIPT, "lost_host", launcher=hosts.on("n1", []),
                       env={"DPM_HOSTFILE": "allocation", "DPM_LINK_TIMEOUT": "2"})
    job.await_output("n2 has a task")
    hosts.silence("n2")
    assert "finished" in job.succeed()
    hosts.close()  # the launcher's own daemon may wait there for the network to come back


@pytest.mark.full
def test_a_pool_makes_do_with_the_slots_that_there_are(site):
    (site.folder / "allocation").write_text("localhost:3\n")
    assert "fewer workers" in run_scenario(site, SCRIPT, "few_slots", env={"DPM_HOSTFILE": "allocation"})


@pytest.mark.full
def test_a_pool_that_is_left_open_finishes_its_tasks_and_ends(site):
    assert "a task ran at exit" in run_scenario(site, SCRIPT, "left_open")
    run_scenario(site, SCRIPT, "finalized")


@pytest.mark.parametrize("place", ["within", *full("leaving", "bare")])
def test_ctrl_c_ends_the_program_and_its_workers(site, place):
    job = start_python(site, TESTS / "system/clients" / SCRIPT, "interrupted", place,
                       preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL))
    job.await_output("press Ctrl-C")
    # Python overlooks a signal that comes just as it goes to sleep on a lock.
    assert wait_until(lambda: "State:\tS" in Path(f"/proc/{job.process.pid}/status").read_text())
    os.killpg(job.process.pid, signal.SIGINT)  # as a terminal does
    assert job.wait() == -signal.SIGINT
    assert job.output.count("Traceback") == 1 and "KeyboardInterrupt" in job.output and "FAIL" not in job.output


@pytest.mark.full
def test_workers_end_with_a_program_that_is_killed(site):
    job = start_python(site, TESTS / "system/clients" / SCRIPT, "interrupted", "bare")
    job.await_output("press Ctrl-C")
    job.process.kill()
    assert wait_until(lambda: not site.processes())


@pytest.mark.full
def test_the_debugging_settings_apply_to_workers(site):
    script = """import dpm, os
dpm.futures.PoolExecutor(1).submit(lambda: print(os.environ["WRAPPED"])).result()"""
    assert run_python(site, "-c", script, env={"DPM_WRAPPER": "env WRAPPED=yes", "DPM_OUTPUT": "logs"}) == ""
    assert [path.read_text() for path in site.folder.glob("logs/*.out")] == ["yes\n"]


@pytest.mark.full
def test_functions_that_were_typed_in_reach_the_workers(site):
    script = """from dpm.futures import PoolExecutor
import xml.sax.saxutils
del __spec__  # as in IPython
def escape(text): return xml.sax.saxutils.escape(text) * times
with PoolExecutor(1) as pool:
    for times in 1, 2: print(pool.submit(escape, "<").result())"""
    assert run_python(site, "-c", script) == "&lt;\n&lt;&lt;\n"


@pytest.mark.full
def test_a_module_that_is_run_with_dash_m_keeps_its_package(site):
    package = site.folder / "package"
    package.mkdir()
    (package / "__init__.py").write_text("ANSWER = 42\n")
    (package / "main.py").write_text("""from dpm.futures import PoolExecutor
from . import ANSWER
def ask(): return ANSWER
if __name__ == "__main__": print(PoolExecutor(1).submit(ask).result())
""")
    assert run_python(site, "-m", "package.main") == "42\n"


@pytest.mark.full
def test_a_script_without_a_main_guard_is_told_so(site):
    (site.folder / "bare.py").write_text("import dpm.futures\ndpm.futures.PoolExecutor(1).submit(abs, 1).result()\n")
    job = start_python(site, "bare.py")
    assert job.wait() == 1 and "BrokenPool" in job.output and 'under `if __name__ == "__main__":`' in job.output


@pytest.mark.full
def test_the_example_of_fragile_tasks(site):
    lines = [line for line in run_python(site, ROOT / "examples/fragile_tasks.py").splitlines() if "libdpm" not in line]
    assert lines == ["seed 0 gives 0", "seed 1 met signal 9", "seed 2 took too long", "seed 3 gives 9",
                     "[4950, 4950, 4950]"]


@pytest.mark.full
def test_the_benchmark_runs(site):
    output = run_python(site, ROOT / "benchmarks/pools.py", "--only", "dpm.futures", "--scale", 0.01)
    assert all(value > 0 for value in json.loads(output).values())
