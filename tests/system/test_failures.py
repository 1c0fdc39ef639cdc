"""Every wait ends with an error that names the cause, and the survivors carry on."""
import contextlib
import os
import re
import resource
import signal
import socket
import struct

import pytest

from harness import local_and_remote, wait_until

TRACED = {"DPM_LOG": "debug"}


def waiting_client(site, *arguments, ranks=0):
    """A client whose offer has reached the server."""
    client = site.start("failures", "client", *arguments, ranks=ranks, env=TRACED)
    client.await_output("waiting at the port")
    return client


@pytest.mark.parametrize("way", ["kill", "abort", "exit"])
@local_and_remote
@pytest.mark.ordinary_children
def test_all_that_needs_a_dead_peer_fails_and_the_next_spawn_works(site, way):
    site.run("failures", "peer_dies", way, ranks=2)


@local_and_remote
def test_a_dead_senders_whole_messages_are_received_and_its_unfinished_one_is_an_error(site):
    site.run("failures", "sender_dies")


@pytest.mark.parametrize("ending", ["dies", "closes"])
def test_waiting_clients_get_an_error_on_every_rank_when_the_server(site, ending):
    server = site.start("failures", "idle_server", ranks=0)
    clients = [waiting_client(site, 1, ranks=2), waiting_client(site, 2)]
    if ending == "dies":
        server.process.kill()
    else:
        (site.folder / "close").touch()
    assert [client.succeed().count("refused: MPI_Comm_connect: cannot use the port") for client in clients] == [2, 1]
    (site.folder / "finish").touch()
    assert server.wait() == (-signal.SIGKILL if ending == "dies" else 0)


def test_the_server_never_sees_clients_that_died_or_gave_up(site):
    server = site.start("failures", "server", ranks=0, env=TRACED)
    dead = waiting_client(site, 1)
    assert "within 0.1 s" in site.run("failures", "client", 2, 0.1, ranks=0)
    patient = waiting_client(site, 3)
    dead.process.kill()
    server.await_output("has failed")
    (site.folder / "accept").touch()
    assert "served 3" in server.succeed()
    patient.succeed()


def test_a_client_that_gives_up_on_a_stopped_server_is_never_paired(site):
    server = site.start("failures", "server", ranks=0)
    impatient = waiting_client(site, 1, 0.5)
    server.process.send_signal(signal.SIGSTOP)
    assert "refused" in impatient.succeed()
    server.process.send_signal(signal.SIGCONT)
    patient = waiting_client(site, 2)
    (site.folder / "accept").touch()
    assert "served 2" in server.succeed()
    patient.succeed()


def test_deadlines_end_waits_that_use_little_processor(site):
    output = site.run("failures", "deadlines", ranks=2, env={"DPM_TIMEOUT": "0.2"})
    shares = [float(share) for share in re.findall(r"share (\S+)", output)]
    # This tells sleeping from spinning. The benchmarks have the figure.
    assert len(shares) == 2 and max(shares) < 0.25


@pytest.mark.parametrize("rank", [1, 3])
@local_and_remote
def test_abort_on_a_merged_communicator_ends_every_job_with_its_code(site, rank):
    job = site.start("failures", "abort_merged", rank, ranks=2)
    assert job.wait() == 37, job.output


@local_and_remote
def test_the_abort_code_stands_although_the_launcher_has_to_kill_a_rank(site):
    job = site.start("failures", "abort_past_a_stopped_rank", ranks=2)
    assert job.wait() == 37, job.output


@pytest.mark.parametrize("how", ["abort", "error"])
def test_a_rank_does_not_run_on_while_its_launcher_is_slow_to_end_it(site, how):
    job = site.start("failures", "abort_unheard", how, ranks=2)
    assert wait_until((site.folder / "pids").exists)
    launcher, rank = map(int, (site.folder / "pids").read_text().split())
    assert launcher in site.processes()
    os.kill(launcher, signal.SIGSTOP)
    try:
        (site.folder / "stopped").touch()
        # Some MPIs wait for the launcher's answer, and then the rank stays.
        wait_until(lambda: rank not in site.processes(), 3)
    finally:
        os.kill(launcher, signal.SIGCONT)
    assert job.wait() != 0, job.output
    assert not (site.folder / "ran_on").exists()


def test_a_dead_publishers_name_is_unknown_and_free(site):
    assert site.start("failures", "publisher", ranks=0).wait() == -signal.SIGKILL
    site.run("failures", "heir", ranks=0)


def test_a_rank_without_descriptors_fails_the_spawn_for_all_until_it_has_some(site):
    site.skip_if_sanitized()
    site.run("failures", "out_of_descriptors", ranks=2)


def test_a_rank_without_communicators_fails_the_merge_for_all_until_it_has_some(site):
    site.run("failures", "out_of_communicators")


def frame(content):
    return struct.pack("<I", len(content)) + content


def is_hung_up_on(connection):
    with contextlib.suppress(ConnectionResetError):
        while connection.recv(4096):
            pass
    return True


def test_strangers_get_nothing_and_keep_no_client_out(site):
    def cap_memory():
        if not site.sanitize:
            resource.setrlimit(resource.RLIMIT_DATA, (1 << 30, 1 << 30))

    server = site.start("failures", "server", ranks=0, preexec_fn=cap_memory)
    port_file = site.folder / "port"
    assert wait_until(port_file.exists)
    (site.folder / "accept").touch()
    port = port_file.read_text()
    address = ("127.0.0.1", int(port.split("/")[5]))

    for opening in (b"GET / HTTP/1.0\r\n\r\n", b"dpm\x7f", b"dpm\x01\xff\xff\xff\x7f", b"dpm\x01" + frame(b"\xff" * 64),
                    b"dpm\x01" + frame(bytes(4) + bytes(16) + bytes(12) + bytes(18) + b"\xff" * 8)):
        with socket.create_connection(address, timeout=20) as stranger:
            stranger.sendall(opening)
            assert is_hung_up_on(stranger)

    port_file.write_text(port[:-1] + ("1" if port[-1] == "0" else "0"))
    assert "refused" in site.run("failures", "client", 1, ranks=0)
    port_file.write_text(port + "\r\n")
    with contextlib.ExitStack() as stack:
        silent = [stack.enter_context(socket.create_connection(address, timeout=20)) for _ in range(400)]
        assert is_hung_up_on(silent[0])
        assert "refused" not in site.run("failures", "client", 2, ranks=0)
        assert "served 2" in server.succeed()


def test_another_version_of_the_wire_protocol_is_named(site):
    with socket.create_server(("127.0.0.1", 0)) as listener:
        listener.settimeout(60)
        (site.folder / "port").write_text(f"dpm1/1/0/1/1/{listener.getsockname()[1]}/127.0.0.1/{'0' * 32}")
        client = site.start("failures", "client", 1, ranks=0)
        with listener.accept()[0] as connection:
            connection.sendall(b"dpm\x7f")
            assert "version 127" in client.succeed()
