"""Warm spawn: when a parked job is used, and what it costs meanwhile."""
import os
import shutil
import signal
import time
from pathlib import Path

import pytest

from harness import wait_until


def start(site, *words, setting="1", ranks=0):
    shutil.copy(site.program("standby"), site.folder / "worker")
    return site.start("standby", *words, ranks=ranks, env={"DPM_STANDBY": setting, "HOME": str(site.folder)})


def workers(site):
    return {pid: words[2] for pid, words in site.processes().items() if words[1:2] == ["worker"]}


def births(site):
    return (site.folder / "births").stat().st_size


def await_parked(site, job):
    job.await_output("cold")
    assert wait_until(lambda: births(site) == 4 and len(workers(site)) == 2)
    return list(workers(site))


def go_on(site, job):
    (site.folder / "go").touch()
    return job.succeed().split()


@pytest.mark.parametrize("key, setting, ranks", [("", "1", 1), ("true", "0", 0)])
def test_a_repeated_spawn_gets_the_parked_job(site, key, setting, ranks):
    job = start(site, "twice", key, "nothing", setting=setting, ranks=ranks)
    await_parked(site, job)
    assert go_on(site, job) == ["cold", "warm"]


@pytest.mark.parametrize("key, setting", [("", ""), ("false", "1")])
def test_nothing_starts_early_unless_that_is_asked_for(site, key, setting):
    assert go_on(site, start(site, "twice", key, "nothing", setting=setting)) == ["cold", "cold"]
    assert births(site) == 4


@pytest.mark.parametrize("change", ["program", "arguments", "folder", "size", "placement", "environment", "env_key",
                                    "output"])
def test_a_parked_job_is_not_used_after_a_change(site, change):
    job = start(site, "twice", "", change)
    await_parked(site, job)
    if change == "program":
        os.replace(shutil.copy2(site.folder / "worker", site.folder / "rebuilt"), site.folder / "worker")
    assert go_on(site, job) == ["cold", "cold"]


def test_a_parked_job_that_has_died_is_passed_over_in_silence(site):
    job = start(site, "twice", "", "nothing")
    victim = await_parked(site, job)[0]
    # The other rank then sees the death before the manager does.
    [manager] = [pid for pid, words in site.processes().items() if words[1:2] == ["manage"]]
    os.kill(manager, signal.SIGSTOP)
    os.kill(victim, signal.SIGKILL)
    wait_until(lambda: "libdpm" in job.output, 0.3)
    os.kill(manager, signal.SIGCONT)
    assert wait_until(lambda: not workers(site))
    assert go_on(site, job) == ["cold", "cold"]


def test_parked_ranks_never_run_and_end_with_a_killed_parent(site):
    site.skip_if_thread_sanitized("has a thread that never rests")
    job = start(site, "twice", "", "nothing")
    parked = await_parked(site, job)

    def time_on_processor():
        return [path.read_text() for pid in parked for path in Path(f"/proc/{pid}/task").glob("*/schedstat")]

    def is_at_rest():
        before = time_on_processor()
        time.sleep(0.5)
        return before and time_on_processor() == before
    assert wait_until(is_at_rest, 20)
    job.process.kill()
    assert wait_until(lambda: not site.processes())


def test_only_the_latest_four_jobs_stay_parked(site):
    job = start(site, "various")
    job.await_output("done")
    assert wait_until(lambda: sorted(workers(site).values()) == ["3", "4", "5", "6"]), workers(site)
    assert go_on(site, job)[-2:] == ["warm", "cold"]


def test_spawns_in_quick_succession_waste_one_job_at_most(site):
    start(site, "hurried").succeed()
    assert births(site) <= 2 * 9
