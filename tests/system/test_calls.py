"""Calls beside the native MPI's own, reductions with a user's operation, pending requests, and a shortage of memory."""
import pytest

from harness import local_and_remote


@pytest.mark.native_world
def test_a_program_without_dynamic_calls_sees_the_same_as_without_libdpm(site):
    loaded = site.command("native_only", "observe", ranks=4)
    bare = [word for word in loaded if not str(word).startswith("LD_PRELOAD=")]
    seen = [sorted(site.start_command(command).succeed().splitlines()) for command in (loaded, bare)]
    assert seen[0] == seen[1] and len(seen[0]) >= 4 * 12


@pytest.mark.parametrize("scenario, ranks", [
    ("mixed_arrays", 2), ("mixed_wait_sleeps", 1), ("mixed_wait_gives_up", 1), ("handler_in_threads", 1),
    ("handles_in_threads", 1), ("bridge_on_the_world", 3)])
def test_objects_of_both_kinds_side_by_side(site, scenario, ranks):
    site.run("stand_ins", scenario, ranks=ranks)


@local_and_remote
@pytest.mark.parametrize("scenario, ranks", [
    ("few_buffers", 1), ("one_by_one", 2), ("owners_leave", 1), ("slow_root", 1)])
def test_a_nonblocking_reduction_with_a_users_operation(site, scenario, ranks):
    site.run("user_operations", scenario, ranks=ranks)


@pytest.mark.parametrize("ranks", [1, 3])
def test_a_client_finalizes_before_the_server_looks_at_its_accept(site, ranks):
    server = site.start("busy_server", "server", ranks=ranks)
    site.run("busy_server", "client")
    (site.folder / "look").touch()
    server.succeed()


def test_a_child_finalizes_before_the_parent_looks_at_its_spawn(site):
    site.run("busy_server", "spawner")


@pytest.mark.parametrize("arguments", ["large_calls -v", "large_calls -d", "full_heap"])
def test_a_call_without_memory_names_the_limit_and_the_next_one_works(site, arguments):
    site.skip_if_sanitized()
    site.run("short_of_memory", *arguments.split())
