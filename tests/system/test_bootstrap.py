"""The process manager's protocols, spoken by real clients."""
import os
import re
import signal
import sys
from pathlib import Path

import pytest

from harness import TESTS, wait_until

OLD_MPI = [sys.executable, TESTS / "system/clients/old_mpi.py"]


def start(site, protocol, *words):
    return site.start_command([site.dpm, "run", "--protocol", protocol, *words])


def client(site, protocol):
    return site.build / f"tests/system/clients/{protocol}_client"


@pytest.mark.parametrize("protocol", ["pmix", "pmi2"])
def test_a_real_client_gets_every_service(site, protocol):
    output = start(site, protocol, "-n", 2, client(site, protocol)).succeed()
    assert sorted(output.splitlines()) == [f"{role} {rank} is done" for role in ("child", "parent") for rank in (0, 1)]


@pytest.mark.parametrize("protocol, status", [("pmix", 17), ("pmi2", 1)])
def test_an_abort_ends_the_job_with_its_message(site, protocol, status):
    job = start(site, protocol, client(site, protocol), "abort", ":", "sleep", 600)
    assert job.wait() == status
    assert f'rank 0 of "{protocol}_client" aborted with code {status}: "out of ideas"' in job.output


@pytest.mark.parametrize("words", ["mvapich 3", "mvapich 5", "mvapich 6", "mvapich 8", "gmpi"])
def test_the_oldest_protocols_start_a_job(site, words):
    assert start(site, words.split()[0], "-n", 3, *OLD_MPI, *words.split()).succeed() == "started\n" * 3


@pytest.mark.parametrize("protocol", ["pmix", "pmi2", "mvapich", "gmpi"])
def test_a_rank_that_never_arrives_is_named(site, protocol):
    program = [client(site, protocol)] if protocol.startswith("pmi") else [*OLD_MPI, protocol, 8]
    job = start(site, protocol, "--start-timeout", 1, *program, ":", "sleep", 600)
    assert job.wait() == 1
    assert "1 did not call MPI_Init within 1 s" in job.output


def test_a_malformed_message_ends_the_job_and_names_the_rank(site):
    job = start(site, "pmi1", "sleep", 600, ":", "sh", "-c", "echo cmd=dance >&$PMI_FD; sleep 600")
    assert job.wait() == 1
    assert 'rank 1 broke the PMI protocol: "dance" is not a command' in job.output


def test_a_broken_job_leaves_the_others_alone(site):
    (site.folder / "child").write_text("echo nonsense >&$PMI_FD; sleep 600")
    spawn = r"mcmd=spawn\nnprocs=1\nexecname=sh\ntotspawns=1\nspawnssofar=1\narg1=child\nargcnt=1\nendcmd"
    job = start(site, "pmi1", "sh", "-c", f"""
        ask() {{ printf "$1\\n" >&$PMI_FD; read -r reply <&$PMI_FD; echo "$reply"; }}
        ask 'cmd=init pmi_version=1 pmi_subversion=1'; ask '{spawn}'
        until [ -e go ]; do sleep 0.01; done; ask cmd=finalize""")
    job.await_output("rank 0 broke the PMI protocol")
    (site.folder / "go").touch()
    assert "cmd=spawn_result rc=0" in job.succeed() and "cmd=finalize_ack rc=0" in job.output


def test_a_pmix_client_that_dies_in_its_handshake_does_the_server_no_harm(site):
    job = start(site, "pmix", sys.executable, TESTS / "system/clients/vanishing_client.py", client(site, "pmix"))
    assert job.wait() != 0
    assert "Traceback" not in job.output and "UNREACHABLE" not in job.output


def test_pmix_clients_that_die_together_in_a_fence_do_the_server_no_harm(site):
    site.skip_if_thread_sanitized("holds back a signal that one of PMIx's threads takes")
    job = start(site, "pmix", "-n", 8, client(site, "pmix"), "stall")
    assert wait_until(lambda: job.output.count("stalled") == 8), job.output
    ranks = sorted(tuple(map(int, words)) for words in re.findall(r"stalled (\d+) (\d+) (\d+)", job.output))
    manager = ranks[0][2]
    tree = site.processes()[manager][-1]
    # So that it finds all the deaths at once, and first the one that completes the fence.
    os.kill(manager, signal.SIGSTOP)
    assert wait_until(lambda: all(") T " in path.read_text() for path in Path(f"/proc/{manager}/task").glob("*/stat")))
    for _, pid, _ in ranks:
        os.kill(pid, signal.SIGKILL)
        assert wait_until(lambda: pid not in site.processes())
    os.kill(manager, signal.SIGCONT)
    assert job.wait() == 128 + signal.SIGKILL, job.output
    assert wait_until(lambda: not site.processes(), 10)
    assert not list(Path("/dev/shm").glob(f"dpm-{tree}-*"))
