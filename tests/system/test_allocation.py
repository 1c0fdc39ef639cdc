"""Where a spawn's hosts and slots come from, and how the slots are counted. A full run uses a real sshd."""
import json
import os
import shlex

import pytest

from harness import ROOT, wait_until
from hosts import GridEngine
from spawner import facts, spawn_error, words

full = pytest.mark.full


@pytest.fixture
def hosts(site, hosts):
    site.skip_if_thread_sanitized("crashes a shell that loads it without libdpm")
    hosts.forbid_oversubscribing()
    site.environment["PWD"] = str(site.folder)
    del site.environment["DPM_NAME_DIR"]  # Open MPI would not pass it on, while all hosts have the same HOME
    line = "{} slots={}\n" if site.mpi_family == "openmpi" else "{}:{}\n"
    (site.folder / "list").write_text(line.format("n1", 1) + line.format("n2", 2) + line.format("n3", 1))
    return hosts


@pytest.fixture
def launch(site, hosts):
    """Starts the spawner from n1, under a launcher with these options."""
    def start(options, request, scenario="spawn", **more):
        launcher, *options = shlex.split(options)
        launcher = [site.dpm, "run"] if launcher == "dpm" else [site.mpiexec]
        parent = site.command(*words(request, scenario), ranks=0)
        return site.start_command(hosts.on("n1", [*launcher, *options, *parent]), **more)
    return start


def places(output):
    return " ".join(facts(output, "host"))


@pytest.mark.parametrize("options", [
    "mpiexec -hostfile list -n 1",
    pytest.param("mpiexec -host n1:1,n2:2,n3:1 -n 1", marks=full),
    pytest.param("mpiexec -wdir / -machinefile list -n 1", marks=full),
    pytest.param("dpm --hostfile list", marks=full),
])
def test_a_spawn_without_keys_uses_the_launcher_s_hosts(launch, options):
    output = launch(options, "9 self soft=1:9").succeed()
    assert "universe 4" in output and places(output) == "n2 n2 n3"


@full
def test_the_default_host_file_counts_and_too_few_slots_are_oversubscribed(launch):
    variables = ("OMPI_MCA_orte_default_hostfile", "PRTE_MCA_prte_default_hostfile", "HYDRA_HOST_FILE")
    output = launch("mpiexec -n 1", "5 self", env=dict.fromkeys(variables, "list")).succeed()
    assert "universe 4" in output and places(output) == "n2 n2 n3 n1 n2"


@full
def test_keys_name_the_launcher_s_hosts_by_place(launch):
    assert places(launch("mpiexec -hostfile list -n 1", "1 self host=+n1 then 1 self host=+e:1").succeed()) == "n2 n3"


@pytest.mark.parametrize("options", ["mpiexec -host n1:1,n2:1,n3:2 -n 2",
                                     pytest.param("dpm -host n1:1,n2:1,n3:2 -n 2", marks=full)])
def test_ranks_on_different_hosts_see_the_same_hosts_and_share_one_count(site, hosts, launch, options):
    output = launch(options, "1 self host=+n2:1", "each").succeed()
    assert output.count("universe 4") == 2
    assert "leaves room for 0" in spawn_error(output) and output.count("child\thost=n3") == 1


@full
def test_a_child_on_another_host_spawns_into_the_tree_s_free_slots(site, launch):
    job = launch("mpiexec -hostfile list -n 1", "1 self -- nest 9 self soft=1:9")
    assert sorted(facts(job.succeed(), "host")) == ["n2", "n2", "n3"]


@pytest.mark.parametrize("host, ranks", [("localhost", 0), ("localhost", 2), pytest.param("n2", 0, marks=full)])
def test_slots_are_free_when_the_disconnect_returns(site, request, host, ranks):
    spawns = words(" after ".join([f"2 self host={host}:2 -- linger"] * 3) + f" then 1 self host={host}:2")
    job = request.getfixturevalue("hosts").start("n1", *spawns) if host == "n2" else site.start(*spawns, ranks=ranks)
    job.await_output("spawn error")
    (site.folder / "go").touch()
    assert job.succeed().count("child\thost=") == 6 and "leaves room for 0" in spawn_error(job.output)
    assert wait_until(lambda: job.output.count("a child has lingered") == 6)


@full
@pytest.mark.parametrize("openmpi, mpich", [
    ("--cpu-set 0", "-bind-to user:0"),
    ("--map-by ppr:1:node:pe=1 --bind-to hwthread", "-map-by hwthread -bind-to core"),
    ("--rankfile ranks", "-ppn 1"), ("--npersocket 1 --rank-by core --output-filename logs", "-prepend-pattern ''"),
])
def test_the_parent_s_layout_is_not_its_children_s(site, launch, openmpi, mpich):
    (site.folder / "ranks").write_text("rank 0=n1 slot=0\n")
    del site.environment["OMPI_MCA_hwloc_base_binding_policy"]
    del site.environment["PRTE_MCA_hwloc_default_binding_policy"]
    options = openmpi if site.mpi_family == "openmpi" else mpich
    output = launch(f"mpiexec {options} -n 1", "3 self host=n3 then 3 self host=n2,n3").succeed()
    assert places(output) == "n3 n3 n3 n2 n2 n2"
    assert {len(cpus.split()) for cpus in facts(output, "cpus")} == {len(os.sched_getaffinity(0))}


def test_the_doctor_shows_the_allocation_its_source_and_the_taken_slots(site, hosts):
    job = hosts.start("n1", *words("1 self -- stay"), env={"DPM_HOSTFILE": "list"})
    job.await_output("rank 0 stays")
    # A bad setting spares the doctor its trial jobs.
    environment = {"LSB_MCPU_HOSTS": "a 2 b 3", "DPM_TIMEOUT": "soon"}
    doctor = site.start_command(hosts.on("n1", [site.dpm, "doctor", "--json"]), env=environment)
    doctor.wait()
    (site.folder / "go").touch()
    details = {finding["check"]: finding["detail"] for finding in json.loads(doctor.output)}
    assert details["allocation"] == "5 slots from LSF (LSB_MCPU_HOSTS): a:2, b:3"
    assert details["slots"].endswith("holds 1 of 1 on n1, 1 of 2 on n2, 0 of 1 on n3, from the user (DPM_HOSTFILE)")
    job.succeed()


FLUX = """#!/bin/sh
case "$*" in
  "getattr security.owner") echo {owner} ;;
  "{query}") echo '{{"version": 1, "execution": {{"nodelist": ["n[1-3]"],
                   "R_lite": [{{"rank": "0-2", "children": {{"core": "0-1"}}}}]}}}}' ;;
  *) exit 1 ;;
esac
"""


def prepare_job_script(site, hosts, name):
    """The manual's script, and the `manager`, `mpiexec` and `dpm` that it runs."""
    script = ROOT / f"examples/{name}-job.sh"
    assert script.read_text() in (ROOT / "docs/launching.md").read_text()
    (site.folder / "manager").write_text(f"#!/bin/sh\nexec {site.program('spawner')} spawn 99 self soft=1:99\n")
    (site.folder / "manager").chmod(0o755)
    (hosts.folder / "mpiexec").write_text(f'#!/bin/sh\nexec {site.mpiexec} "$@"\n')
    (hosts.folder / "mpiexec").chmod(0o755)
    (hosts.folder / "dpm").symlink_to(site.dpm)
    return script


@full
@pytest.mark.parametrize("name, variables, flux", [
    ("ssh", {}, {}),
    ("pbs", {"PBS_NODEFILE": "{}/nodes", "PBS_O_WORKDIR": "{}"}, {}),
    ("lsf", {"LSB_MCPU_HOSTS": "n1 2 n2 2 n3 2 "}, {}),
    ("flux", {"FLUX_URI": "local:///none"}, {"owner": os.getuid(), "query": "resource R"}),
    ("flux", {"FLUX_URI": "local:///none", "FLUX_JOB_ID": "f7"}, {"owner": 500, "query": "job info f7 R"}),
])
def test_the_manual_s_job_scripts_fill_what_their_system_documents(site, hosts, name, variables, flux):
    site.skip_if_sanitized()
    (site.folder / "nodes").write_text("n1\nn1\nn2\nn2\nn3\nn3\n")
    if flux:
        (hosts.folder / "flux").write_text(FLUX.format(**flux))
        (hosts.folder / "flux").chmod(0o755)
    environment = {variable: value.format(site.folder) for variable, value in variables.items()}
    script = prepare_job_script(site, hosts, name)
    output = site.start_command(hosts.on("n1", ["sh", script]), env=environment).succeed()
    assert "universe 6" in output and places(output) == "n1 n2 n2 n3 n3"


@full
def test_the_manual_s_job_script_runs_under_a_real_grid_engine(site, hosts):
    site.skip_if_sanitized()
    script = prepare_job_script(site, hosts, "grid-engine")
    (site.folder / "manager").write_text(
        f"#!/bin/sh\nexec {site.program('spawner')} spawn 1 self host=+e:1 after 99 self soft=1:99\n")
    output = GridEngine(hosts).submit(script)
    counts = sorted(facts(output, "host")[1:].count(name) for name in hosts.names)
    assert "universe 6" in output and counts == [1, 2, 2], output
