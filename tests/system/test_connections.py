"""What a peer costs, how a fast sender is held back, and that only a death counts as one."""
import fcntl
import os
import re
import signal

import pytest

from harness import local_and_remote, wait_until

TRANSPORT = os.environ.get("DPM_TRANSPORT", "shm")
IS_NETWORK_LIBRARY = TRANSPORT in ("ucx", "ofi")


def test_messages_of_every_kind_arrive_by_the_chosen_transport_and_nothing_is_printed(site):
    job = site.start("connections", "talk", env={"DPM_LOG": "debug"})
    expected = [] if TRANSPORT == "socket" else [TRANSPORT] * 2
    assert wait_until(lambda: re.findall(r"packets go by (.*)", job.output) == expected), job.output
    (site.folder / "go").touch()
    job.succeed()
    assert site.run("connections", "talk") == ""


def test_a_peer_takes_one_descriptor_and_a_disconnect_gives_all_back(site):
    if not site.has_debians_mpi:  # which may start libfabric before libdpm can change this default
        site.environment["FI_AV_REMOVE_CLEANUP"] = "1"
    taken = int(re.search(r"takes (\d+)", site.run("connections", "a_peer_costs_little_and_leaves_nothing"))[1])
    assert taken == 1 or IS_NETWORK_LIBRARY  # whose TCP has sockets of its own


def test_a_world_of_jobs_needs_no_room_in_dev_shm_and_leaves_no_link(site):
    if IS_NETWORK_LIBRARY:
        pytest.skip("its TCP closes its sockets in its own time")
    # Each pair swaps megabytes a byte at a time, which takes seconds under a sanitizer.
    site.run("connections", "grown_world", 3 if site.sanitize else 7)


@pytest.mark.parametrize("size, count, way", [
    (8000, 20_000, "blocking"), (8, 400_000, "blocking"), (8000, 20_000, "freed"),
    pytest.param(0, 400_000, "freed", marks=pytest.mark.full),
    pytest.param(20_000, 200_000, "freed", marks=pytest.mark.full)])
def test_a_slow_receiver_holds_less_than_32_mib(site, size, count, way):
    site.skip_if_sanitized()
    growth = [int(mib) for mib in re.findall(r"grew by (\d+)", site.run("connections", "flood", size, count, way))]
    assert growth and max(growth) < 32


@pytest.mark.parametrize("scenario, size, count", [
    ("both_send_first", 8, 100_000), ("both_send_first", 8000, 5000), ("later_tag_first", 8000, 5000),
    ("receiver_blocked_in_native_mpi", 8000, 5000), ("buffered_sends_do_not_wait", 8000, 5000),
    pytest.param("both_send_first", 8000, 100_000, marks=pytest.mark.full)])
@local_and_remote
def test_back_pressure_is_no_deadlock(site, scenario, size, count):
    # A receiver that is not seen to wait would need over a minute.
    site.run("connections", scenario, size, count, seconds=40)


@pytest.mark.parametrize("who, spare", [("parent", 0), ("parent", 1), ("parent", 3), ("child", 0), ("child", 2)])
def test_messages_arrive_although_one_end_has_hardly_a_descriptor(site, who, spare):
    site.skip_if_sanitized()
    site.run("connections", "few_descriptors", who, spare)


@pytest.mark.ordinary_children
def test_a_link_that_cannot_be_opened_fails_the_local_call_and_harms_no_peer(site):
    site.skip_if_sanitized()
    site.run("connections", "no_descriptor_for_a_link")


def test_a_receiver_without_memory_gets_an_error_that_names_the_limit_and_loses_nothing(site):
    site.skip_if_sanitized()
    if IS_NETWORK_LIBRARY:
        pytest.skip("its own buffers draw on no reserve")
    site.run("connections", "little_memory")


@local_and_remote
@pytest.mark.ordinary_children
def test_an_error_names_the_rank_that_died_and_nobody_blames_the_parent(site):
    assert "its parent" not in site.run("connections", "the_dead_rank_is_named")


def test_a_child_that_has_only_freed_its_parent_still_ends_with_it(site):
    job = site.start("connections", "freeing_does_not_disconnect", ranks=0)
    assert job.wait() == -signal.SIGKILL
    assert wait_until(lambda: not site.processes(), 10)


def test_signal_handlers_memory_hooks_and_the_environment_stay_as_they_were(site):
    site.run("connections", "the_process_is_left_alone")


@pytest.mark.parametrize("clients, descriptors", [(40, 80), pytest.param(300, 1024, marks=pytest.mark.full)])
def test_a_crowd_at_one_port_is_served_whole(site, clients, descriptors):
    site.skip_if_sanitized()
    with open(site.folder / "call", "w") as gate:
        fcntl.flock(gate, fcntl.LOCK_EX)
        server = site.start("connections", "crowd", clients, descriptors, ranks=0, env={"DPM_LOG": "debug"})
        server.await_output("ready", 240)
        calls = server.output.count("connecting at a port")
        server.process.send_signal(signal.SIGSTOP)
    assert wait_until(lambda: server.output.count("connecting at a port") >= calls + clients)
    server.process.send_signal(signal.SIGCONT)
    assert f"served {clients}" in server.succeed()
