"""dpm.futures.PoolExecutor."""
import json
import os
import signal
from pathlib import Path

import pytest

from harness import ROOT, TESTS, local_and_remote, wait_until
from pythons import run_python, run_scenario, start_python

SCRIPT = "with_pool.py"


@local_and_remote
@pytest.mark.parametrize("scenario", ["calls", "arrays", "deaths", "retries_and_limits", "ranks"])
def test_tasks(site, scenario):
    run_scenario(site, SCRIPT, scenario)


@pytest.mark.parametrize("scenario", ["resizing", "broken"])
def test_the_pool(site, scenario):
    run_scenario(site, SCRIPT, scenario)


@pytest.mark.full
@pytest.mark.parametrize("scenario", ["stragglers", "huge_array", "many"])
def test_the_pool_at_length(site, scenario):
    run_scenario(site, SCRIPT, scenario, seconds=300)


def test_workers_go_to_the_allocation_s_other_hosts(site, hosts):
    (site.folder / "allocation").write_text("n1:2\nn2:1\nn3:1\n")
    site.prefix = hosts.on("n1", [])
    run_scenario(site, SCRIPT, "hosts", env={"DPM_HOSTFILE": "allocation"})


def test_a_pool_makes_do_with_the_slots_that_there_are(site):
    (site.folder / "allocation").write_text("localhost:3\n")
    assert "fewer workers" in run_scenario(site, SCRIPT, "few_slots", env={"DPM_HOSTFILE": "allocation"})


def test_a_pool_that_is_left_open_finishes_its_tasks_and_ends(site):
    assert "a task ran at exit" in run_scenario(site, SCRIPT, "left_open")
    run_scenario(site, SCRIPT, "finalized")


@pytest.mark.parametrize("place", ["within", "leaving", "bare"])
def test_ctrl_c_ends_the_program_and_its_workers(site, place):
    job = start_python(site, TESTS / "system/clients" / SCRIPT, "interrupted", place,
                       preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL))
    job.await_output("press Ctrl-C")
    # Python overlooks a signal that comes just as it goes to sleep on a lock.
    assert wait_until(lambda: "State:\tS" in Path(f"/proc/{job.process.pid}/status").read_text())
    os.kill(job.process.pid, signal.SIGINT)
    assert job.wait() == -signal.SIGINT
    assert job.output.count("Traceback") == 1 and "KeyboardInterrupt" in job.output and "FAIL" not in job.output


def test_functions_that_were_typed_in_reach_the_workers(site):
    script = """from dpm.futures import PoolExecutor
import xml.sax.saxutils
def escape(text): return xml.sax.saxutils.escape(text) * times
with PoolExecutor(1) as pool:
    for times in 1, 2: print(pool.submit(escape, "<").result())"""
    assert run_python(site, "-c", script) == "&lt;\n&lt;&lt;\n"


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
