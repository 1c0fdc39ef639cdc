"""Collectives and topologies on a merged communicator. Their results are compared in test_differential.py."""
import pytest

PADDED = {"DPM_COLLECTIVES": "gatherv=padded,alltoallv=padded"}


def test_an_operation_a_type_and_a_communicator_may_be_freed_while_in_use(site):
    site.run("collectives", "freed_while_in_use")


def test_a_persistent_collective_reads_its_input_at_each_start(site):
    site.run("collectives", "persistent_reads_anew")


def test_a_repeated_collective_sees_new_data_and_a_new_type_under_an_old_handle(site):
    site.run("collectives", "repeated_with_a_reused_handle")


@pytest.mark.parametrize("env", [{}, PADDED], ids=["automatic", "padded"])
def test_a_repeated_collective_sees_new_counts_in_an_old_array(site, env):
    site.run("collectives", "repeated_with_other_counts", env=env)


def test_a_padded_collective_goes_on_while_a_rank_makes_no_call(site):
    site.run("collectives", "padded_in_the_background", env=PADDED)


def test_a_padded_collective_fails_on_every_rank_if_a_member_has_left(site):
    site.run("collectives", "padded_without_a_member", ranks=3, env=PADDED)


@pytest.mark.parametrize("setting, words", [("bcast=linear", "disagree on bcast"),
                                            ("bcast=ring", "one of: auto linear")])
@pytest.mark.ordinary_children
def test_a_merge_fails_on_every_rank_if_some_force_other_algorithms(site, setting, words):
    site.run("collectives", "bad_algorithms", setting, words)


def model(site, *numbers):
    """The ratios of the collectives' times to their lower bounds."""
    output = site.start_command([site.build / "benchmarks/simulate", "collectives", *numbers]).succeed(240)
    return [float(line.split("|")[-2]) for line in output.splitlines() if line.startswith("| `MPI_")]


@pytest.mark.parametrize("hosts_and_ranks", [(16, 4), (7, 5)])
def test_in_the_model_of_a_cluster_each_collective_completes_and_none_beats_its_bound(site, hosts_and_ranks):
    ratios = model(site, *hosts_and_ranks, 8, 1 << 20)
    assert len(ratios) == 27 and min(ratios) >= 1


@pytest.mark.full
def test_at_1024_hosts_of_64_ranks_each_collective_is_within_twice_its_bound(site):
    site.skip_if_sanitized()
    ratios = model(site, 1024, 64)
    assert len(ratios) == 27 and max(ratios) <= 2


def test_a_nonblocking_collective_advances_while_a_rank_makes_no_call(site):
    site.run("collectives", "progress_without_calls")


def test_bad_arguments_get_the_standards_error_classes(site):
    site.run("collectives", "bad_arguments")


def test_one_ranks_bad_argument_fails_the_collective_on_the_ranks_that_need_it(site):
    site.run("collectives", "one_rank_gives_a_bad_argument")


def test_one_ranks_bad_edge_fails_the_constructor_on_every_rank(site):
    site.run("collectives", "one_rank_gives_a_bad_edge")


def test_a_duplicate_keeps_the_topology(site):
    site.run("collectives", "topology_survives_duplication")
