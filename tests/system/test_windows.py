"""One-sided communication between parents and children."""
import pytest


@pytest.mark.parametrize("parents, children", [(1, 1), (2, 1), pytest.param(2, 3, marks=pytest.mark.full)])
def test_every_access_works_in_every_kind_of_epoch_and_window(site, parents, children):
    site.run("windows", "accesses", children, ranks=parents)


def test_windows_have_attributes_hints_names_groups_handlers_and_shared_memory(site):
    site.run("windows", "properties", 2)


def test_a_wrong_call_is_refused_and_touches_no_memory(site):
    site.run("windows", "misuse", 2)


def test_an_error_on_a_new_window_is_fatal_and_says_why(site):
    job = site.start("windows", "unhandled_error", 1)
    assert job.wait() != 0
    assert "MPI_Put: 8 bytes at displacement 1, in units of 8, do not fit the 8 bytes of rank 1" in job.output


def test_a_passive_target_need_not_call_mpi(site):
    site.run("windows", "passive_progress", 2)


def test_threads_share_an_epoch(site):
    site.run("windows", "threads", 1)


@pytest.mark.parametrize("scenario", ["lock_holder_killed", "lock_holder_finalizes", "target_killed"])
def test_a_lost_peer_gives_errors_and_no_hang(site, scenario):
    assert site.run("windows", scenario, 1, ranks=2).count("survived") == 2


@pytest.mark.full
@pytest.mark.parametrize("scenario, places", [
    ("accesses", "n1,n2,n3"), ("properties", "n2"), ("misuse", "n2"), ("passive_progress", "n2"), ("threads", "n2"),
    ("lock_holder_killed", "n2"), ("target_killed", "n2"),
])
def test_windows_span_hosts(hosts, scenario, places):
    hosts.start("n1", "windows", scenario, len(places.split(",")), places).succeed()
