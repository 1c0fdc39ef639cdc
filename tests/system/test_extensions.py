"""dpm.h and dpm.hpp: nonblocking dynamic process calls, job handles, and shrinking."""
import pytest


@pytest.mark.parametrize("scenario, ranks", [
    ("ispawn", 0), ("ispawn", 3), ("ispawn_errors", 2), ("cancel", 2), ("cancel", 5), ("cancel_race", 4),
    ("cancel_spawn", 2), ("job_exits", 2), ("job_signals", 0), ("shrink_inter", 2)])
def test_c_extension(site, scenario, ranks):
    site.run("extensions", scenario, ranks=ranks)


@pytest.mark.parametrize("scenario", ["spawning", "ports"])
def test_cpp_owners(site, scenario):
    site.run("owners", scenario)


@pytest.mark.ordinary_children
def test_a_communicator_shrinks_to_the_jobs_that_survive(site):
    assert site.run("extensions", "shrink").count("survived") == 4


@pytest.mark.parametrize("_", [0, 1, *(pytest.param(run, marks=pytest.mark.full) for run in range(2, 20))])
@pytest.mark.ordinary_children
def test_survivors_agree_although_jobs_die_during_the_shrink(site, _):
    histories = [line for line in site.run("extensions", "shrink_under_fire").splitlines() if "history" in line]
    assert len(histories) == 3 and len(set(histories)) == 1, histories
