"""Point-to-point calls, groups and attributes between two jobs. test_differential.py has what an MPI can judge."""
import pytest


@pytest.mark.parametrize("scenario", [
    "order_is_kept", "synchronous_send_waits", "buffered_and_ready", "freed_while_in_use", "cancel", "truncation",
    "counts_and_tags", "absolute_addresses", pytest.param("over_two_gibibytes", marks=pytest.mark.full)])
def test_messages_between_parent_and_child(site, scenario):
    site.run("messages", scenario, seconds=240)


def test_a_receive_whose_sender_has_finalized_can_be_tested_and_cancelled_but_not_waited_for(site):
    site.run("messages", "sender_has_finalized")


@pytest.mark.parametrize("scenario, ranks", [("partitioned", 1), ("other_mpi4_calls", 1), ("use_only_sessions", 2)])
def test_what_mpi_4_adds(site, scenario, ranks):
    if site.mpi_family != "mpich":
        pytest.skip("the native MPI has only MPI 3")
    site.run("messages", scenario, ranks=ranks)


def test_the_default_handler_names_a_collective_and_its_bad_argument(site):
    job = site.start("messages", "fatal_error")
    assert job.wait() != 0
    assert "MPI_Bcast: the root is 9, but the communicator has 2 ranks" in job.output


@pytest.mark.parametrize("scenario", ["groups_mix", "attribute_callbacks", "handlers_names_and_hints"])
def test_a_merged_communicator_has(site, scenario):
    site.run("communicators", scenario)
