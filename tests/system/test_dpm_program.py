"""dpm ps, kill, names and doctor. Jobs are listed on a host of the test's own, where no others show."""
import json
import os
import re
import shutil
import signal
import subprocess

import pytest

from harness import wait_until


def call(site, command, status=0, env=None):
    result = subprocess.run([str(word) for word in command], env={**site.environment, **(env or {})}, text=True,
                            capture_output=True, timeout=120)
    assert result.returncode == status, result.stdout + result.stderr
    assert not re.search(r"[\0-\t\v-\x1f\x7f-\x9f]", result.stdout + result.stderr)
    return result.stdout if status == 0 else result.stdout + result.stderr


@pytest.fixture
def dpm(site, hosts):
    return lambda *words, status=0: call(site, hosts.on("n1", [site.dpm, *words]), status)


def calls(job):
    return [[call["call"] for call in rank["waiting_in"]] for rank in job["ranks"]]


def start_family(site, hosts, dpm, command=None):
    """The running command, and its three generations once each rank has come to rest."""
    job = site.start_command(hosts.on("n1", command or site.command("sights", "family", ranks=2)))

    def generations():
        jobs, line = json.loads(dpm("ps", "--json")), []
        while below := [job for job in jobs if (job["parent"] or {}).get("job") == (line[-1]["job"] if line else None)]:
            line += below
        at_rest = [[["MPI_Recv"], ["MPI_Comm_disconnect"]], [["MPI_Comm_accept"], ["MPI_Wait"]], [[]]]
        return line if [calls(job) for job in line] == at_rest else None
    found = wait_until(generations)
    assert found, dpm("ps") + job.output
    return job, *found


def test_ps_shows_the_tree_with_calls_and_ports_but_no_secret(site, hosts, dpm):
    assert dpm("ps", "--json") == "[]\n"
    job, root, children, grandchild = start_family(site, hosts, dpm)
    assert [(job["size"], job["managed"]) for job in (root, children, grandchild)] == [(2, False), (2, True), (1, True)]
    assert grandchild["parent"] == {"job": children["job"], "rank": 1}
    for rank in root["ranks"] + children["ranks"] + grandchild["ranks"]:
        assert rank["host"] == "n1" and rank["command"] == site.processes()[rank["pid"]]
    public, secret = (site.folder / "port").read_text().rsplit("/", 1)
    assert children["ranks"][0]["ports"] == [{"name": public + "/", "accepts": 1, "connects": 0}]

    table = dpm("ps")
    assert secret not in table + dpm("ps", "--json")
    patterns = ["JOB +RANK +HOST +PID +STATE +COMMAND", rf"{root['job']} +0/2 +n1 +\d+ +MPI_Recv \(\d+ s\) +\S+ family",
                r" +1/2 .* MPI_Comm_disconnect .*", rf'  {children["job"]} +0/2 .* family "child \\x1b\[2J\\xff"',
                f" +port {public}/, 1 accepting", " +1/2 .* MPI_Wait .*", f"    {grandchild['job']} +0/1 .* running .*"]
    assert re.fullmatch("\n".join(patterns) + "\n", table), table

    assert dpm("kill", children["job"][:8].upper()) == ""
    assert children["job"] not in dpm("ps")
    output = job.succeed()
    assert "the children have gone" in output and "it was ended by dpm kill" in output


@pytest.mark.parametrize("launcher", ["mpiexec", "dpm run"])
def test_kill_signals_or_ends_a_job_of_either_launcher(site, hosts, dpm, launcher):
    command = [site.dpm, "run", "-n", 2, site.program("sights"), "family"] if launcher == "dpm run" else None
    job, root, _, _ = start_family(site, hosts, dpm, command)
    dpm("kill", "--signal", "usr1", root["job"])
    job.await_output("signalled\n" * 2)
    dpm("kill", root["job"])
    assert job.wait() != 0
    assert wait_until(lambda: dpm("ps", "--json") == "[]\n")


@pytest.mark.full
def test_ps_does_not_hang_on_a_stopped_process_or_manager(site, hosts, dpm):
    job, root, _, grandchild = start_family(site, hosts, dpm)
    [manager] = [pid for pid, words in site.processes().items() if words[1:2] == ["manage"]]
    stopped = grandchild["ranks"][0]["pid"]
    for pid in (manager, stopped):
        os.kill(pid, signal.SIGSTOP)
    try:
        table = dpm("ps", status=1)
    finally:
        for pid in (manager, stopped):
            os.kill(pid, signal.SIGCONT)
    assert re.search(f"{stopped} +not answering", table) and "so jobs may be missing" in table
    dpm("kill", root["job"])


def test_ps_shows_ranks_that_are_starting_or_on_other_hosts(site, hosts, dpm):
    site.skip_if_thread_sanitized("crashes a shell that loads it without libdpm")
    command = site.command("spawner", "spawn", 2, "sleep", "host=n2:1,n3:1", "--", 600)
    job = site.start_command(hosts.on("n1", command))
    assert wait_until(lambda: re.search("0/2 +n2 .* starting +sleep 600\n +1/2 +n3 .* starting", dpm("ps"))), dpm("ps")
    dpm("kill", *[job["job"] for job in json.loads(dpm("ps", "--json")) if job["managed"]])
    assert "it was ended by dpm kill" in job.succeed()


def test_a_program_that_makes_no_dynamic_call_is_not_listening(site, hosts, dpm):
    job = site.start_command(hosts.on("n1", site.command("ranks", "stay")))
    job.await_output("running")
    assert "@dpm" not in call(site, hosts.on("n1", ["cat", "/proc/net/unix"]))
    (site.folder / "go").touch()
    job.succeed()


def test_kill_explains_a_bad_request(dpm):
    assert "JOB is required" in dpm("kill", status=2)
    assert r'"\x1b" is not a job' in dpm("kill", "\033", status=2)
    assert '"LOUD" is not a signal' in dpm("kill", "-s", "LOUD", "abc", status=2)
    assert "no job abc runs" in dpm("kill", "abc", status=1)
    assert "not expected" in dpm("ps", "\033[2J", status=2)


def test_names_are_listed_as_text_and_removed(site):
    def names(*words, status=0):
        return call(site, [site.dpm, "names", *words], status)
    assert names("--json") == "[]\n"
    services = ["../up \033]0;title\a\x9b", "[a,b]", "ocean"]
    job = site.start("sights", "publisher", *services, ranks=0)
    assert wait_until((site.folder / "port").exists)
    listed = json.loads(names("--json"))
    assert [(name["service"], name["pid"], name["scope"]) for name in listed] == [
        (service, job.process.pid, "user") for service in services]
    assert r'"../up \x1b]0;title\x07\x9b"' in names()
    assert (site.folder / "port").read_text()[-32:] not in names() + names("--json")

    assert names("--remove", services[0], "--remove", services[1]) == ""
    assert [line.split()[-1] for line in names().splitlines()] == ["SERVICE", "ocean"]
    assert '"lake" is not published' in names("--remove", "lake", status=1)
    (site.folder / "go").touch()
    job.succeed()
    assert names("--json") == "[]\n"


def examine(site, status, env=None, dpm=None):
    findings = json.loads(call(site, [dpm or site.dpm, "doctor", "--json"], status, env))
    return {finding["check"]: finding for finding in findings}


def test_the_doctor_finds_all_well(site):
    table = call(site, [site.dpm, "doctor"])
    for line in ["host MPI +(Open MPI|MPICH)", "spawn +a child answered", "transport +shm on this host",
                 "names", "launcher"]:
        assert re.search(f"^ok +{line}", table, re.MULTILINE), table


def test_the_doctor_says_which_transport_is_used_and_why_a_forced_one_is_not(site):
    findings = examine(site, 0, {"DPM_TRANSPORT": "ucx"})
    assert findings["transport"]["detail"] == "ucx on this host, and ucx to others"
    assert re.match(r"1\.\d+", findings["UCX"]["detail"])
    if site.mpi_family == "openmpi":  # MPICH's own UCX would not start either
        findings = examine(site, 1, {"DPM_TRANSPORT": "ucx", "UCX_NET_DEVICES": "nonesuch", "UCX_TLS": "tcp"})
        assert "packets go by socket, as ucx has failed" in findings["UCX"]["detail"]


@pytest.mark.full
def test_the_doctor_names_libfabric_s_provider_or_says_why_there_is_none(site):
    findings = examine(site, 0, {"DPM_TRANSPORT": "ofi"})
    assert re.fullmatch(r"\d\.\d+ runs tcp\S* on lo", findings["libfabric"]["detail"])
    assert findings["UCX"]["detail"].startswith("not used")
    assert "finds no network" in examine(site, 1, {"DPM_TRANSPORT": "ofi", "FI_PROVIDER": "shm"})["libfabric"]["detail"]


@pytest.mark.parametrize("check, env, detail", [
    ("settings", {"DPM_TIMEOUT": "soon"}, "DPM_TIMEOUT"), ("network", {"DPM_INTERFACE": "nonesuch"}, "nonesuch"),
    ("names", {"DPM_NAME_DIR": "/dev/null/names"}, "/dev/null"), ("spawn", {"DPM_TIMEOUT": "0"}, "after 0 s"),
    ("launcher", {"OMPI_MCA_plm": "nonesuch", "HYDRA_LAUNCHER": "nonesuch", "PRTE_MCA_odls": "nonesuch"}, "exited")])
def test_the_doctor_names_what_is_wrong_and_a_remedy(site, check, env, detail):
    findings = examine(site, 1, env)
    assert [name for name, finding in findings.items() if finding["verdict"] == "failed"] == [check]
    assert detail in findings[check]["detail"] and findings[check]["remedy"]


def test_the_doctor_misses_a_library_that_is_not_installed(site):
    (site.folder / "bin").mkdir()
    findings = examine(site, 1, dpm=shutil.copy(site.dpm, site.folder / "bin"))
    assert "libdpm.so" in findings["installation"]["detail"] and findings["spawn"]["verdict"] == "skipped"
