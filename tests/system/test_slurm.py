"""Jobs under a real Slurm."""
import re

import pytest

from harness import ROOT, wait_until
from spawner import facts, spawn_error, words

pytestmark = pytest.mark.full


def test_parents_that_fill_their_allocation_can_still_spawn(slurm):
    output = slurm.srun("-N1 -n2", *words("3 self")).succeed()
    assert facts(output, "world") == ["3"] * 3


def test_srun_starts_children_on_the_allocation_s_other_nodes(slurm):
    request = words("1 self host=n3 -- print + 2 self host=n2:1,n3:2 -- $SLURM_STEP_ID")
    output = slurm.srun("-N3 -n3", *request).succeed()
    assert facts(output, "host") == ["n3", "n2", "n3"]
    assert facts(output, "appnum") == ["0", "1", "1"]
    assert facts(output, "world") == ["3"] * 3
    assert facts(output, "SLURM_STEP_ID") == [None, "1", "1"]
    assert "output of 0\n" in output


def test_soft_fills_the_free_slots_of_an_allocation(site, slurm):
    parent = site.command(*words("9 self soft=1:9 then 1 self"), ranks=0)
    output = slurm.start("salloc", "-N2", "-n4", "srun", slurm.mpi, "-N1", "-n1", *parent).succeed()
    assert "universe 4" in output
    assert re.findall(r"child\thost=(\w+)", output) == ["n1", "n2", "n2"]
    assert "the allocation leaves room for 0" in spawn_error(output)


def test_failures_on_other_nodes_are_reported_and_end_the_step(slurm):
    request = words("1 false host=n2 then 1 self host=n3 then 2 self host=n2 -- crash")
    output = slurm.srun("-N2 -n2", *request).succeed()
    assert 'rank 0 of "false" on n2 exited with status 1' in output
    assert "n3 is not in the Slurm allocation" in output
    assert "peer error" in output and "on n2 was killed by signal 9" in output
    assert wait_until(slurm.is_idle, 10)


def test_two_srun_jobs_meet_by_name(slurm):
    server = slurm.srun("-N2 -n2 -w n1,n2", "partners", "by_name")
    slurm.srun("-n2 -w n3", "partners", "by_name", "client").succeed()
    assert "4 worked together" in server.succeed()


def test_the_manual_s_batch_script_runs(site, slurm):
    script = ROOT / "examples/slurm-job.sh"
    assert script.read_text() in (ROOT / "docs/launching.md").read_text()
    manager = site.program("spawner"), "spawn", 99, "self", "soft=1:99"
    environment = {"PATH": f"{site.dpm.parent}:{site.environment['PATH']}"}
    slurm.start("sbatch", "--output=job.out", script, *manager, env=environment).succeed()
    assert wait_until(lambda: (site.folder / "job.out").exists() and slurm.is_idle())
    assert facts((site.folder / "job.out").read_text(), "host") == ["n1", "n2", "n2", "n3", "n3"]
