"""After a death, all survivors of a constructor get the same verdict, and windows and files can still be freed."""
import pytest

from harness import local_and_remote


@pytest.mark.parametrize("parents, victims", [
    (2, 16), pytest.param(1, 64, marks=pytest.mark.full),
    # With more than 32 members, only the jobs' leaders deal with each other.
    pytest.param(31, 8, marks=pytest.mark.full)])
def test_survivors_agree_on_each_constructor_whenever_a_member_dies(site, parents, victims):
    site.run("verdicts", "under_fire", victims, ranks=parents, seconds=180)


@local_and_remote
def test_survivors_agree_wherever_the_children_are(site):
    site.run("verdicts", "under_fire", 8)


@local_and_remote
def test_a_constructor_fails_on_a_death_although_other_survivors_never_call(site):
    site.run("verdicts", "others_never_call")


def test_a_window_is_freed_after_an_access_has_found_its_target_dead(site):
    site.run("verdicts", "window_in_an_epoch")


def test_a_file_is_closed_after_an_access_has_found_a_member_dead(site):
    site.run("verdicts", "file_in_an_access")
