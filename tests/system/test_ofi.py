"""The libfabric transport, over its tcp provider and over a stand-in for hardware: clients/strict_libfabric.c."""
import os
import re
import subprocess
import time
from pathlib import Path

import pytest

from harness import local_and_remote, wait_until
from hosts import install_card

# The last spares Open MPI its own search for networks.
FORCED = {"DPM_TRANSPORT": "ofi", "DPM_LOG": "debug", "OMPI_MCA_pml": "ob1"}
full = pytest.mark.full


def stand_in(site, provider, fault=""):
    if "libfabric" in subprocess.check_output(["ldd", site.program("connections")], text=True):
        pytest.skip("the MPI itself needs the real libfabric")
    return {"LD_LIBRARY_PATH": str(site.build / "tests/system/clients/strict"), "TEST_PROVIDER": provider,
            "TEST_FAULT": fault, "IPATH_NO_BACKTRACE": "1", "OMPI_MCA_btl": "^ofi", "OMPI_MCA_mtl": "^ofi"}


def await_count(job, text, count):
    assert wait_until(lambda: job.output.count(text) >= count), f"not {count} times {text!r} in:\n{job.output}"


def start_talk(site, environment):
    """A parent and its child, which are idle on libfabric until finish_talk()."""
    job = site.start("connections", "talk", ranks=0, env={**FORCED, **environment})
    await_count(job, "packets go by ofi", 2)
    return job


def finish_talk(site, job):
    """The trace up to the parting, after which a provider may complain of a peer that has left."""
    (site.folder / "go").touch()
    return job.succeed().split("finalizing")[0]


def helper_sleeps(pid):
    def wake_ups():
        threads = [path.read_text() for path in Path(f"/proc/{pid}/task").glob("*/status")]
        helper = next(status for status in threads if status.startswith("Name:\tlibdpm\n"))
        return sum(map(int, re.findall(r"ctxt_switches:\s+(\d+)", helper))), "State:\tS" in helper

    before, _ = wake_ups()
    time.sleep(0.2)
    after, is_asleep = wake_ups()
    return is_asleep and after - before < 5


@pytest.mark.parametrize("provider", ["tcp", "cxi", "efa", pytest.param("opx", marks=full)])
def test_messages_arrive_with_each_provider_s_demands_and_idle_ranks_sleep(site, provider):
    job = start_talk(site, {} if provider == "tcp" else stand_in(site, provider))
    assert wait_until(lambda: helper_sleeps(job.process.pid), 10)
    trace = finish_talk(site, job)
    assert f" runs {provider}" in trace and "packets go by socket" not in trace
    assert provider == "tcp" or "the first read is posted" in trace


def test_libfabric_leaves_the_process_as_it_was_and_prints_nothing(site):
    assert site.run("connections", "the_process_is_left_alone", env={"DPM_TRANSPORT": "ofi"}) == ""


@pytest.mark.parametrize("fault, reason", [
    ("sends_fail", "lost touch with the peer"),
    ("sends_hang", "within DPM_LINK_TIMEOUT"),
    pytest.param("no_room", "within DPM_LINK_TIMEOUT", marks=full),
    pytest.param("blind_error", "libfabric reports", marks=full),
    pytest.param("a_read_hangs", "within DPM_LINK_TIMEOUT", marks=full)])
def test_a_provider_that_goes_wrong_costs_no_message(site, fault, reason):
    impatient = {"DPM_LINK_TIMEOUT": "1"} if "TIMEOUT" in reason else {}
    job = site.start("connections", "talk", ranks=0, env={**FORCED, **stand_in(site, "efa", fault), **impatient})
    job.await_output("packets go by")
    assert re.search(f"packets go by socket, as ofi has failed: .*{reason}", finish_talk(site, job))


@full
def test_long_messages_go_in_fragments_if_memory_cannot_be_registered(site):
    trace = finish_talk(site, start_talk(site, stand_in(site, "cxi", "no_registration")))
    assert "read is posted" not in trace and "packets go by socket" not in trace


def kill_in_a_transfer(site, environment, sign):
    job = site.start("networks", "killed_in_a_transfer", ranks=0, env={**FORCED, **environment})
    await_count(job, "packets go by ofi", 4)
    (site.folder / "go").touch()
    await_count(job, sign, 2)
    (site.folder / "die").touch()
    await_count(job, "packets go by ofi", 6)
    (site.folder / "end").touch()
    return job.succeed()


@local_and_remote
def test_a_peer_that_is_killed_in_a_transfer_harms_no_other(site):
    assert "had to be stopped" not in kill_in_a_transfer(site, {}, "streaming")


@full
def test_kills_from_the_first_probe_on_never_stop_libfabric(site):
    count = 300 if os.environ.get("DPM_TEST_SOAK") else 40
    trace = site.run("networks", "killed_at_each_step", count, env=FORCED, seconds=60 + 2 * count)
    assert trace.count(" runs tcp") == count + 1, "the parent has had to start libfabric again"


@full
def test_a_read_from_a_dead_peer_that_never_ends_sends_the_others_to_their_links_but_not_new_ones(site):
    site.environment["DPM_LINK_TIMEOUT"] = "3"  # each process's first read hangs, so the newcomer's does too
    assert "had to be stopped" in kill_in_a_transfer(site, stand_in(site, "cxi", "a_read_hangs"), "read is posted")


@full
@pytest.mark.parametrize("server, client, reason", [
    ("cxi", "opx", "one end has the provider"), ("none", "cxi", "finds no network with the providers cxi, efa")])
def test_two_without_a_provider_in_common_stay_on_their_socket(site, server, client, reason):
    jobs = [site.start("connections", "talk_at_port", role, ranks=0, env={**FORCED, **stand_in(site, provider)})
            for role, provider in (("server", server), ("client", client))]
    for job in jobs:
        job.await_output(reason)
    for job in jobs:
        assert "packets go by ofi" not in finish_talk(site, job)


@pytest.mark.parametrize("driver, provider, outcome", [
    ("cxi", "cxi", "ofi"),
    pytest.param("efa", "efa", "ofi", marks=full),
    pytest.param("hfi1", "opx", "ofi", marks=full),
    pytest.param("cxi", None, "socket, as ofi has failed", marks=full)])
def test_hosts_with_such_a_card_choose_libfabric_but_never_its_tcp(site, hosts, driver, provider, outcome):
    site.environment.pop("DPM_TRANSPORT", None)
    environment = {"DPM_LOG": "debug", **(stand_in(site, provider) if provider else {})}
    jobs = []
    for name, role in (("n1", "server"), ("n2", "client")):
        install_card(hosts, name, driver)
        jobs.append(hosts.start(name, "connections", "talk_at_port", role, env=environment))
    for job in jobs:
        job.await_output(f"packets go by {outcome}")
    for job in jobs:
        finish_talk(site, job)
