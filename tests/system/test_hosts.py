"""Jobs on several hosts, started through the native MPI's mpiexec. In a full run, that uses a real sshd."""
import os
import re
import shutil
import signal
import subprocess
import time
from pathlib import Path

import pytest

from harness import wait_until
from spawner import children, facts, spawn_error, words


@pytest.fixture
def spawn(hosts):
    return lambda request, **options: hosts.start("n1", *words(request), **options).succeed()


def test_children_on_other_hosts_get_what_they_would_get_here(site, hosts):
    site.skip_if_thread_sanitized("crashes a shell that loads it without libdpm")
    (site.folder / "hosts.txt").write_text("n3 slots=1\r\nn1:1\r\n")
    request = words("2 self host=n2 wdir=local -- print $TEXT 'a b;$(c)'"
                    " + 2 self hostfile=hosts.txt env=TEXT=own -- $TEXT")
    job = hosts.start("n1", *request, env={"TEXT": "'$(x)' \"y\"", "MPIEXEC_UNIVERSE_SIZE": "9"})
    output = job.succeed()
    assert facts(output, "host") == ["n2", "n2", "n3", "n1"]
    assert facts(output, "TEXT") == ["'$(x)' \"y\""] * 2 + ["own"] * 2
    assert facts(output, "appnum") == ["0", "0", "1", "1"]
    first = children(output)[0]
    assert (first["world"], first["universe"], first["folder"]) == ("4", "9", str(hosts.local))
    assert first["info_argv"] == "child print $TEXT a b;$(c)"
    job.await_output("output of 1\n")
    job.await_output("error of 0\n")
    assert wait_until(lambda: not site.processes())
    # A singleton of Open MPI 5 leaves a folder of its own.
    assert set(site.temporary_files()) <= {"ompi.n1.0"}


@pytest.mark.full
@pytest.mark.parametrize("keys, places", [
    ("hosts=n2:2,n3:2 map_by=node", "n2 n3 n2"),
    ("PMIX_HOST=n3,n2 npernode=2 rank_by=node", "n3 n2 n3"),
    ("host=n3,n3,n1,n2 mapper=seq", "n3 n3 n1"),
])
def test_keys_choose_each_rank_s_host(spawn, keys, places):
    assert facts(spawn(f"3 self {keys}"), "host") == places.split()


def agents(site):
    return [pid for pid, command in site.processes().items() if command == [str(site.dpm), "agent"]]


def test_one_agent_serves_a_host_s_jobs_each_with_its_own_variables(site, hosts):
    site.skip_if_thread_sanitized("crashes a shell that loads it without libdpm")
    request = words("2 self host=n2 env=A=1 -- $A after 1 false host=n2 then 3 self host=n2 -- $A stay")
    job = hosts.start("n1", *request, env={"DPM_LOG": "debug"})
    job.await_output("rank 2 stays")
    assert len(agents(site)) == 1
    (site.folder / "go").touch()
    output = job.succeed()
    assert output.count("starts an agent") == 1 and "is handed to" not in output
    assert 'rank 0 of "false" on n2 exited with status 1' in spawn_error(output)
    output = output.replace(spawn_error(output), "")
    assert (facts(output, "A"), facts(output, "world")) == (["1"] * 2 + [None] * 3, ["2"] * 2 + ["3"] * 3)
    assert wait_until(lambda: not site.processes()) and set(site.temporary_files()) <= {"ompi.n1.0"}


@pytest.mark.full
def test_a_killed_agent_takes_its_jobs_along_and_the_next_spawn_starts_another(site, hosts):
    job = hosts.start("n1", *words("2 self host=n2 -- stay then 1 self host=n2"))
    job.await_output("rank 1 stays")
    agent, = agents(site)
    os.kill(agent, signal.SIGKILL)
    output = job.succeed()
    shutil.rmtree(*Path("/dev/shm").glob(f"dpm-agent-{agent}-*"))
    assert "peer error" in output and output.count("child\thost=n2") == 1
    assert wait_until(lambda: not site.processes())


@pytest.mark.full
def test_a_host_s_user_and_port_reach_ssh(site, hosts, spawn):
    (site.folder / "list").write_text("alice@n2 slots=2 port=2222\nn3:2\n")
    output = spawn("1 self hostfile=list -- nest 1 self host=n1 after 3 self hostfile=list")
    assert wait_until(lambda: not site.processes())
    assert sorted(facts(site.jobs[0].output, "host")) == ["n1", "n2", "n2", "n2", "n3"], output
    port_or_user = r"Connection from .* port (\d+) rdomain|Accepted publickey for (\w+)"
    logins = {name: re.findall(port_or_user, hosts.sshd_log(name)) for name in hosts.names}
    assert logins["n2"] == [("2222", ""), ("", "alice")] * 2
    assert logins["n1"] == logins["n3"] == [("22", ""), ("", "root")]


@pytest.mark.full
def test_a_host_can_be_an_ipv6_address(hosts, spawn):
    if not Path("/proc/net/if_inet6").exists():
        pytest.skip("the kernel has no IPv6")
    for name in hosts.names:
        hosts.ip(name, f"address add fd77::{name[1:]}/64 dev eth0 nodad")
    output = spawn("1 self host=fd77::2 then 3 self host=[fd77::3]:2,fd77::1")
    assert facts(output, "host") == ["n2", "n3", "n3", "n1"]


@pytest.mark.full
def test_added_hosts_serve_later_spawns(site, spawn):
    (site.folder / "more").write_text("n3\n")
    output = spawn("1 self add-host=n2 then 1 self add-hostfile=more then 3 self pernode=1")
    assert facts(output, "host") == ["n2", "n3", "n1", "n2", "n3"]


@pytest.mark.full
def test_another_host_binds_its_own_ranks(spawn):
    if len(os.sched_getaffinity(0)) < 2:
        pytest.skip("needs two processors")
    first, second = facts(spawn("2 self host=n2 bind_to=hwthread"), "cpus")
    assert len(first.split()) == len(second.split()) == 1 and first != second


@pytest.mark.full
def test_the_program_and_its_files_are_preloaded_and_the_program_removed(site, hosts, spawn):
    shutil.copy(site.program("spawner"), hosts.local_folder("n1") / "only-here")
    mesh = os.urandom(3 << 20)
    (site.folder / "mesh").write_bytes(mesh)
    request = "2 local/only-here host=n2,n3 wdir=local ompi_preload_files=mesh {} -- child"
    assert "No such file" in spawn_error(spawn(request.format("")))
    executable = facts(spawn(request.format("ompi_preload_binary=true")), "executable")[0]
    assert [path.read_bytes() for path in hosts.local_folder("n3").iterdir()] == [mesh]
    assert executable.endswith("/only-here") and wait_until(lambda: not os.path.exists(executable))


@pytest.mark.full
def test_a_command_that_only_another_host_has_is_found_there(site, hosts, spawn):
    shutil.copy(site.program("spawner"), hosts.local_folder("n2") / "only-there")
    assert facts(spawn("1 only-there host=n2 path=local -- child"), "executable") == [str(hosts.local / "only-there")]


@pytest.mark.full
def test_streams_of_any_length_pass_between_hosts(site, hosts):
    text = b"".join(b"line %d\n" % number for number in range(100_000))
    job = hosts.start("n1", *words("2 cat host=n2,n3 ompi_non_mpi=1 ompi_stdin_target=1 dpm_output=logs"),
                      stdin=subprocess.PIPE)
    job.process.communicate(text, timeout=60)
    assert "no communicator" in job.succeed()
    assert wait_until(lambda: not site.processes())
    assert sorted(path.read_bytes() for path in (site.folder / "logs").glob("*.out")) == [b"", text]


@pytest.mark.full
def test_ompi_prefix_chooses_the_launcher(site, spawn):
    launcher = site.folder / "mpi/bin/mpiexec"
    launcher.parent.mkdir(parents=True)
    launcher.write_text("#!/bin/sh\necho this is the one; exit 9\n")
    launcher.chmod(0o755)
    assert 'mpiexec exited with status 9: "this is the one"' in spawn_error(spawn("1 self host=n2 ompi_prefix=mpi"))


@pytest.mark.full
@pytest.mark.parametrize("job, cause", [
    ("1 self host=n2 + 1 sh host=n3 -- -c 'exit 3'", 'rank 1 of "sh" on n3 exited with status 3'),
    ("1 self host=n2 wdir=/none", "on n2: cannot enter the folder"),
    ("1 self host=n2 arch=vax", "on n2: the info key arch"),
    ("1 self host=n2 dpm_protocol=gmpi", "dpm_protocol"),
    ("1 self host=n9", "Could not resolve hostname n9"),
    ("1 sleep host=n2 timeout=1 -- 100", "after 1 s"),
])
def test_a_job_that_cannot_start_says_why_and_the_next_one_starts(spawn, job, cause):
    output = spawn(f"{job} then 1 self")
    assert cause in spawn_error(output)
    assert output.count("child\thost=") == 1


@pytest.mark.full
@pytest.mark.parametrize("end, cause", [("crash", "on n3 was killed by signal 9"), ("quit", "without finalizing"),
                                        ("abort", "ending job")])
def test_a_rank_that_dies_ends_its_job_on_all_hosts_and_not_its_parent(hosts, end, cause):
    job = hosts.start("n1", *words(f"2 self host=n2,n3 -- {end}"))
    assert "peer error" in job.succeed()
    job.await_output(cause)


@pytest.mark.full
@pytest.mark.parametrize("victim", ["spawn", "manage"])
def test_children_on_other_hosts_end_with_a_killed_parent_or_manager(site, hosts, victim):
    job = hosts.start("n1", *words("2 self host=n2,n3 -- stay"))
    job.await_output("rank 0 stays")
    job.await_output("rank 1 stays")
    pid, = (pid for pid, command in site.processes().items() if command[1:2] == [victim])
    os.kill(pid, signal.SIGKILL)
    assert wait_until(lambda: not site.processes(), 10), site.processes()


@pytest.mark.full
def test_a_child_on_another_host_spawns_in_its_turn(hosts):
    job = hosts.start("n1", *words("1 self host=n2 -- nest 1 self next 1 self host=n3"))
    job.succeed()
    wait_until(lambda: job.output.count("child\thost=") == 3)
    assert sorted(facts(job.output, "host")) == ["n2", "n2", "n3"]


def test_parents_on_several_hosts_spawn_together(site, hosts):
    site.skip_if_thread_sanitized("crashes a shell that loads it without libdpm")
    job = hosts.start("n1", "partners", "by_spawn", site.program("partners"), "host", "n3,n1", over=["n2", "n1"])
    assert "4 worked together" in job.succeed()


@pytest.mark.full
def test_dpm_run_starts_a_job_on_several_hosts_and_returns_its_status(site, hosts):
    def run(*command):
        return site.start_command(hosts.on("n1", [site.dpm, "run", "-n", 2, "-host", "n2,n3", *command]))

    assert sorted(run("hostname").succeed().split()) == ["n2", "n3"]
    assert run("sh", "-c", "test $(hostname) = n2 || exit 5").wait() == 5


@pytest.mark.full
@pytest.mark.parametrize("setting", [{}, {"DPM_INTERFACE": "eth0"}])
def test_jobs_meet_by_name_across_hosts_with_several_interfaces(site, hosts, setting):
    hosts.add_decoy_interface()
    if site.mpi_family == "openmpi":
        del site.environment["UCX_NET_DEVICES"]  # MPICH's own traffic needs it
    server = hosts.start("n1", "partners", "by_name", over=["n1", "n2"], env=setting)
    hosts.start("n3", "partners", "by_name", "client", env=setting).succeed()
    assert "3 worked together" in server.succeed()


def start_quiet_pair(hosts, message, **options):
    jobs = [hosts.start(name, "partners", "quiet_client", role, message, **options)
            for name, role in (("n1", "server"), ("n2", "client"))]
    for job in jobs:
        job.await_output("connected")
    return jobs


@pytest.mark.full
@pytest.mark.parametrize("message", ["small", "large"])
def test_a_silent_link_gives_both_ends_an_error_within_ten_seconds(site, hosts, message):
    jobs = start_quiet_pair(hosts, message)
    hosts.silence("n2")
    (site.folder / "go").touch()
    assert wait_until(lambda: all("the peer is lost" in job.output for job in jobs), 10)
    for job in jobs:
        job.succeed()


@pytest.mark.full
def test_a_peer_that_only_computes_is_never_declared_dead(site, hosts):
    jobs = start_quiet_pair(hosts, "large", env={"DPM_LINK_TIMEOUT": "1"})
    jobs[1].process.send_signal(signal.SIGSTOP)  # stopped, it is as mute as a process can be
    time.sleep(3)
    jobs[1].process.send_signal(signal.SIGCONT)
    (site.folder / "go").touch()
    for job in jobs:
        assert "the peer lives" in job.succeed()


@pytest.mark.full
def test_a_stopped_receiver_of_many_messages_is_not_declared_dead(site, hosts):
    """Its kernel's buffers fill up, and TCP then gives up on it as on a silent host if the link carries too much."""
    server, client = start_quiet_pair(hosts, "flood", env={"DPM_LINK_TIMEOUT": "1"})
    server.process.send_signal(signal.SIGSTOP)
    (site.folder / "go").touch()
    time.sleep(4)
    server.process.send_signal(signal.SIGCONT)
    for job in (server, client):
        assert "the peer lives" in job.succeed()


@pytest.mark.full
def test_children_on_a_silent_host_end_and_their_parent_goes_on(site, hosts):
    job = hosts.start("n1", *words("1 self host=n2 -- stay"), env={"DPM_LINK_TIMEOUT": "2"})
    job.await_output("rank 0 stays")
    hosts.silence("n2")
    assert "peer error" in job.succeed(10)
    ours = {str(site.dpm), str(site.program("spawner"))}
    assert wait_until(lambda: not any(ours & set(command[:1]) for command in site.processes().values()), 15)
    hosts.close()  # the launcher's own daemon may wait there for the network to come back
