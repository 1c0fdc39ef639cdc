"""Spawn, ports, names, join and leaving, when nobody fails."""
import os
import socket

import pytest

from harness import local_and_remote, wait_until


@pytest.mark.parametrize("parents, children", [(0, 1), (1, 4), (3, 2)])
@local_and_remote
def test_any_root_spawns_and_all_talk(site, parents, children):
    site.run("dynamic", "spawn", children, ranks=parents)
    assert site.close() == [] and [name for name in site.temporary_files() if "dpm" in name] == []


@pytest.mark.ordinary_children
def test_sides_too_large_to_know_every_address_find_each_other(site):
    assert "asking for the address" in site.run("dynamic", "spawn", 35, ranks=2, env={"DPM_LOG": "debug"})


@pytest.mark.full
@pytest.mark.parametrize("parents, children", [(1, 128), (40, 70)])
def test_large_sides_all_talk(site, parents, children):
    site.run("dynamic", "spawn", children, ranks=parents, seconds=240)


@pytest.mark.full
@pytest.mark.ordinary_children
def test_children_too_many_to_watch_their_parent_all_hear_that_it_has_finalized(site):
    assert site.run("dynamic", "outlive", 70, seconds=240).count("the child is still here") == 70


@local_and_remote
def test_each_program_of_a_spawn_gets_its_own_arguments_and_info(site):
    site.run("dynamic", "spawn_multiple", ranks=2)


@pytest.mark.parametrize("ranks", [1, 2])
@local_and_remote
def test_a_merged_communicator_spawns_the_next_generation(site, ranks):
    site.run("dynamic", "grow", ranks=ranks)


@local_and_remote
def test_ranks_and_threads_spawn_at_once(site):
    site.run("dynamic", "threads_spawn", ranks=2)


@local_and_remote
def test_threads_share_communicators(site):
    site.run("dynamic", "threads_talk")


@pytest.mark.parametrize("servers, clients", [(0, 0), (2, 3)])
def test_two_launches_meet_by_name(site, servers, clients):
    client = site.start("dynamic", "two_launches", "client", ranks=clients)
    site.run("dynamic", "two_launches", "server", ranks=servers)
    client.succeed()


def test_clients_that_come_before_the_accept_are_all_served(site):
    site.run("dynamic", "crowd", ranks=7)


def test_join_leaves_the_socket_quiet(site):
    first, second = socket.socketpair()
    with first, second:
        jobs = [site.start("dynamic", "join", role, ranks=0, stdin=end) for role, end in (("a", first), ("b", second))]
    for job in jobs:
        job.succeed()


@local_and_remote
def test_intercomm_create_spans_if_any_of_its_communicators_does(site):
    site.run("dynamic", "intercomm_create", ranks=2)


@local_and_remote
def test_communicators_are_made_from_spanning_groups(site):
    if "no such calls" in site.run("dynamic", "from_groups", ranks=2):
        pytest.skip("the native MPI makes no communicators from groups")


@local_and_remote
def test_a_child_delivers_and_exits_while_its_parent_computes(site):
    site.run("dynamic", "progress")


def test_the_native_requests_move_during_a_wait_of_libdpms(site):
    site.run("dynamic", "host_progress", ranks=2)


@local_and_remote
def test_children_outlive_their_parent_and_its_launcher_forwards_their_output(site):
    assert site.run("dynamic", "outlive", 2).count("the child is still here") == 2


@local_and_remote(remote_marks=())
@pytest.mark.parametrize("status", [0, pytest.param(5, marks=pytest.mark.full)])
def test_a_child_that_has_finalized_ends_none_of_its_siblings(site, child_host, status):
    job = site.start("dynamic", "work_after_finalize", status)
    job.await_output(f"results from {child_host}", 30)
    assert wait_until(lambda: not site.processes()) and "libdpm:" not in job.succeed()


@local_and_remote
@pytest.mark.parametrize("kind", ["background", "new_session", "closes_descriptors"])
def test_children_start_through_a_wrapper(site, kind):
    job = site.start("dynamic", "wrapped", site.wrapper(kind), ranks=0)
    job.succeed()
    assert wait_until(lambda: not site.processes())
    assert job.output.replace("\n", "") == "the child is done" * 2


@local_and_remote
def test_children_that_keep_polling_a_finalized_parent_get_an_error(site):
    assert site.run("dynamic", "polling").count("the child has given up") == 3


@pytest.mark.parametrize("ranks", [0, 2])
def test_a_spawn_of_no_processes_gives_an_empty_remote_group(site, ranks):
    site.run("dynamic", "spawn_nobody", ranks=ranks)


def test_unknown_keys_fail_no_call_and_no_device_memory_is_promised(site):
    site.run("dynamic", "strange_keys", ranks=0)


def test_a_spanning_communicator_is_split_by_hardware(site):
    processors = sorted(os.sched_getaffinity(0))
    if len(processors) < 2:
        pytest.skip("needs two processors")
    site.run("dynamic", "hardware", processors[0], processors[-1], ranks=0)


@pytest.mark.parametrize("ranks", [0, 3])
def test_bad_input_fails_on_every_rank_and_the_next_call_works(site, ranks):
    site.run("dynamic", "bad_input", ranks=ranks)


def test_the_default_handler_names_the_call_and_the_cause(site):
    job = site.start("dynamic", "fatal", ranks=0)
    assert job.wait() != 0 and "FAIL" not in job.output
    assert "MPI_Comm_connect: " in job.output and "is not a port name" in job.output


@pytest.mark.native_world
def test_a_program_that_never_connects_gets_no_thread_or_socket(site):
    if site.sanitize:
        pytest.skip("the program needs the sanitizer's runtime, which is preloaded with libdpm")
    with_libdpm = site.command("dynamic", "footprint")
    without = [word for word in with_libdpm if not str(word).startswith("LD_PRELOAD=")]
    assert site.start_command(with_libdpm).succeed() == site.start_command(without).succeed()


def test_a_bad_setting_is_named(site):
    job = site.start("dynamic", "footprint", ranks=0, env={"DPM_TIMEOUT": "soon"})
    assert job.wait() != 0 and "DPM_TIMEOUT is " in job.output


def test_the_log_traces_a_handshake_without_its_secret(site):
    output = site.run("dynamic", "spawn", 1, env={"DPM_LOG": "debug"})
    assert "spawning" in output and "linked with rank 0 of job" in output and "dpm1/" not in output
