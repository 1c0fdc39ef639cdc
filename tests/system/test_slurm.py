"""Jobs under a real Slurm."""
import os
import re
from pathlib import Path

import pytest

from harness import ROOT, wait_until
from hosts import Slurm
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
    slurm.hosts.forbid_oversubscribing()
    parent = site.command(*words("9 self soft=1:9 then 1 self"), ranks=0)
    output = slurm.start("salloc", "-N2", "-n4", "srun", slurm.mpi, "-N1", "-n1", *parent).succeed()
    assert "universe 4" in output
    assert re.findall(r"child\thost=(\w+)", output) == ["n1", "n2", "n2"]
    assert "the allocation leaves room for 0" in spawn_error(output)


def test_the_launcher_s_oversubscribe_lifts_the_limit(site, slurm):
    slurm.hosts.forbid_oversubscribing()
    launcher = [site.mpiexec if site.mpi_family == "openmpi" else site.dpm, *["run"] * (site.mpi_family != "openmpi")]
    parent = site.command(*words("4 self"), ranks=0)
    output = slurm.start("salloc", "-N2", "-n4", *launcher, "--oversubscribe", "-n", 1, *parent).succeed()
    assert sorted(facts(output, "host")) == ["n1", "n1", "n2", "n2"]


def test_the_further_processors_of_a_single_task_are_slots(site, hosts):
    slurm = Slurm(hosts, cpus=4)
    output = slurm.srun("-n1 -c4", *words("9 self soft=1:9")).succeed()
    assert "universe 4" in output and facts(output, "world") == ["3"] * 3


def test_ranks_on_different_nodes_share_one_count(slurm):
    slurm.hosts.forbid_oversubscribing()
    parent = slurm.site.command(*words("2 self soft=1:2", "each"), ranks=0)
    output = slurm.start("salloc", "-N3", "-n6", "srun", slurm.mpi, "-N2", "-n2", *parent).succeed()
    assert sorted(facts(output, "host")) == ["n1", "n2", "n3", "n3"]


def test_children_get_their_own_node_s_variables(site, hosts):
    prolog = site.folder / "prolog"
    prolog.write_text('#!/bin/sh\necho "export SLINGSHOT_VNIS=$SLURMD_NODENAME"\n'
                      'test "$SLURMD_NODENAME" = n3 || echo "export CUDA_VISIBLE_DEVICES=$SLURMD_NODENAME"\n')
    prolog.chmod(0o755)
    slurm = Slurm(hosts, more=f"TaskProlog={prolog}")
    shown = "-- $SLINGSHOT_VNIS $CUDA_VISIBLE_DEVICES"
    request = words(f"1 self host=n1 {shown} then 2 self host=n2,n3 {shown} then 1 self host=n2 {shown}"
                    f" then 1 self host=n2 env=CUDA_VISIBLE_DEVICES=mine {shown}")
    output = slurm.srun("-N3 -n3", *request).succeed()
    assert facts(output, "SLINGSHOT_VNIS") == ["n1", "n2", "n3", "n2", "n2"]
    assert facts(output, "CUDA_VISIBLE_DEVICES") == ["n1", "n2", None, "n2", "mine"]


@pytest.mark.parametrize("kept, launcher", [(("pmi2", "pmix_v"), "srun"), ((), "mpiexec")])
def test_a_job_on_several_nodes_starts_whichever_mpi_plugins_slurm_has(site, hosts, kept, launcher):
    plugins = site.folder / "plugins"
    plugins.mkdir()
    for plugin in Path("/usr/lib").glob("*/slurm-wlm/*.so"):
        if not plugin.name.startswith("mpi_pmi") or plugin.name[len("mpi_"):].startswith(kept):
            (plugins / plugin.name).symlink_to(plugin)
    slurm = Slurm(hosts, more=f"PluginDir={plugins}")
    parent = [site.dpm, "run", site.program("spawner"), *words("2 self host=n2:1,n3:1")[1:]]
    output = slurm.start("salloc", "-N3", "-n6", *parent, env={"DPM_LOG": "debug"}).succeed()
    assert facts(output, "host") == ["n2", "n3"] and facts(output, "world") == ["2", "2"]
    assert re.search(f"is handed to \\S*/{launcher}", output)


@pytest.fixture
def control_groups(site, hosts):
    """A mount point under which Slurm sees only a new freezer group of the test's own."""
    freezer = Path("/sys/fs/cgroup/freezer")
    if not os.access(freezer, os.W_OK):
        pytest.skip("needs the freezer of control groups version 1")
    own, mounts = freezer / f"dpm-test-{site.mark}", site.folder / "cgroup"
    own.mkdir()
    (mounts / "freezer").mkdir(parents=True)
    for name in hosts.names:
        hosts.run_daemon(name, ["mount", "--bind", own, mounts / "freezer"])
    yield mounts
    wait_until(lambda: not any(tasks.read_text() for tasks in own.rglob("tasks")), 10)
    for folder, _, _ in os.walk(own, topdown=False):
        os.rmdir(folder)


def test_children_outlive_their_parent_where_slurm_clears_a_step_s_control_group(site, hosts, control_groups):
    settings = f"CgroupPlugin=cgroup/v1\nCgroupMountpoint={control_groups}\n"
    slurm = Slurm(hosts, tracking="cgroup", files={"cgroup.conf": settings})
    request = words("1 self -- linger then 1 self host=n2 -- linger")
    job = slurm.start("salloc", "-N2", "-n4", "srun", slurm.mpi, "-N1", "-n1", *site.command(*request, ranks=0),
                      env={"DPM_LOG": "debug"})
    job.await_output("the exit waits")
    (site.folder / "go").touch()
    assert job.succeed().count("a child has lingered") == 2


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
