"""Statements and examples of the manual's reference pages that no other test covers."""
import json
import re
import signal
from pathlib import Path

import pytest

from harness import ROOT, wait_until
from spawner import children, facts, words


def example(page, start):
    """The fenced block of that page that begins with `start`."""
    blocks = re.findall(r"^```\w+\n(.*?)^```", (ROOT / "docs" / page).read_text(), re.M | re.S)
    return next(block for block in blocks if block.startswith(start))


def is_stopped(pid):
    return "State:\tT" in Path(f"/proc/{pid}/status").read_text()


def test_a_child_skips_open_mpi_s_networks_unless_its_parent_has_chosen_some(site):
    if site.mpi_family != "openmpi":
        pytest.skip("the variables are Open MPI's")
    request = words("2 self -- $OMPI_MCA_pml $OMPI_MCA_btl")
    plain = site.run(*request, ranks=0)
    assert facts(plain, "OMPI_MCA_pml") == ["ob1"] * 2 and facts(plain, "OMPI_MCA_btl") == ["self,vader"] * 2
    assert facts(site.run(*request, ranks=0, env={"OMPI_MCA_btl": "self,tcp"}), "OMPI_MCA_btl") == ["self,tcp"] * 2


def test_a_child_of_mpich_has_hwloc_s_variables_only_until_mpi_init(site):
    if site.mpi_family != "mpich":
        pytest.skip("only MPICH's children get the variables")
    wrapper = site.folder / "wrapper"
    wrapper.write_text('#!/bin/sh\nexport AT_START=$HWLOC_COMPONENTS\nexec "$@"\n')
    wrapper.chmod(0o755)
    request = f"1 {wrapper} -- {site.program('spawner')} child $AT_START $HWLOC_COMPONENTS $HWLOC_PLUGINS_BLACKLIST"
    child, = children(site.run(*words(request), ranks=0))
    assert "-pci" in child["AT_START"] and not {"HWLOC_COMPONENTS", "HWLOC_PLUGINS_BLACKLIST"} & child.keys()


def test_a_child_s_info_env_cuts_long_arguments(site):
    child, = children(site.run(*words(f"1 self -- {'x' * 300}"), ranks=0))
    assert child["info_argv"] == f"child {'x' * 300}"[:255]


def test_the_manual_s_wrapper_gives_each_child_a_log(site):
    (site.folder / "worker").symlink_to(site.program("spawner"))
    wrapper = site.folder / "wrapper"
    wrapper.write_text(example("process-manager.md", "#!/bin/sh"))
    wrapper.chmod(0o755)
    site.run(*words(f"2 {wrapper} -- child print"), ranks=0)
    assert sorted(log.read_text() for log in site.folder.glob("worker.*.log")) == ["output of 0\n", "output of 1\n"]


@pytest.mark.native_world
def test_the_allocation_is_read_from_a_file_of_mpiexec_s_options(site):
    (site.folder / "hosts").write_text("localhost slots=5\n" if site.mpi_family == "openmpi" else "localhost:5\n")
    option, hosts = ("--app", "--hostfile") if site.mpi_family == "openmpi" else ("-configfile", "-f")
    (site.folder / "options").write_text(f"{hosts} hosts -n 1 {site.dpm} doctor --json\n")
    # A bad setting spares the doctor the checks that start jobs.
    job = site.start_command([site.mpiexec, option, "options"], env={"DPM_STANDBY": "bad"})
    job.wait()
    findings, _ = json.JSONDecoder().raw_decode(job.output[job.output.index("[\n"):])
    allocation, = (finding["detail"] for finding in findings if finding["check"] == "allocation")
    assert allocation.startswith("5 slots from mpiexec's host file")


@pytest.mark.parametrize("name", ["TERM", "HUP", "QUIT", "USR2"])
def test_dpm_run_passes_a_signal_on(site, name):
    script = f"trap 'echo caught; exit 7' {name}; ulimit -c 0; echo ready; while :; do sleep 0.01; done"
    job = site.start_command([site.dpm, "run", "--non-mpi", "sh", "-c", script])
    job.await_output("ready")
    job.process.send_signal(signal.Signals[f"SIG{name}"])
    assert job.wait() == 7 and "caught" in job.output


def test_ctrl_z_stops_dpm_run_and_its_ranks_until_they_are_continued(site):
    job = site.start_command([site.dpm, "run", "--non-mpi", "sh", "-c", "echo rank $$ is ready; exec sleep 600"])
    job.await_output("is ready")
    rank = int(job.output.split()[1])
    job.process.send_signal(signal.SIGTSTP)
    assert wait_until(lambda: is_stopped(rank) and is_stopped(job.process.pid))
    job.process.send_signal(signal.SIGCONT)
    assert wait_until(lambda: not is_stopped(rank))
    job.process.terminate()
    assert job.wait() == 128 + signal.SIGTERM


def test_json_replaces_bytes_that_are_not_utf_8(site):
    job = site.start("sights", "publisher", "a\udcffb", ranks=0)
    assert wait_until((site.folder / "port").exists)
    listed = site.start_command([site.dpm, "names", "--json"]).succeed()
    assert listed.isascii() and [name["service"] for name in json.loads(listed)] == ["a\ufffdb"]
    (site.folder / "go").touch()
    job.succeed()
