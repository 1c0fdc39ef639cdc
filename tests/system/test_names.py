"""Published names in a folder that behaves as one on NFS does. A preloaded library plays the file system's part."""
import os

import pytest


@pytest.fixture(autouse=True)
def only_without_sanitizers(site):
    site.skip_if_sanitized()


def look_up(site, way):
    preload = f"LD_PRELOAD={site.library}:{site.build}/tests/system/clients/libnetwork_folder.so"
    output = site.start_command(["env", preload, site.program("failures"), "seeker"], env={"TEST_NFS": way}).succeed()
    assert "cannot be preloaded" not in output
    return output


@pytest.mark.parametrize("way, answer", [("cached", "found dpm"), ("stale", "found dpm"),
                                         ("lockless", "grants no locks: set DPM_NAME_DIR")])
def test_a_name_is_found_or_the_file_system_is_blamed(site, way, answer):
    publisher = site.start("failures", "publisher", "lives", ranks=0)
    publisher.await_output("published")
    assert answer in look_up(site, way)
    (site.folder / "finish").touch()
    publisher.wait()


@pytest.mark.parametrize("options, answer", [("vers=3,nolock,local_lock=all", "found dpm"),
                                             ("vers=4.2,local_lock=none", "no port is published")])
def test_another_host_s_name_stays_if_its_lock_could_not_be_seen(site, hosts, options, answer):
    hosts.start("n2", "failures", "publisher").wait()
    device = site.folder.stat().st_dev
    (site.folder / "mountinfo").write_text(
        f"36 25 {os.major(device)}:{os.minor(device)} / /home rw,relatime shared:1 - nfs server:/home rw,{options}\n")
    assert answer in look_up(site, "nolock")
