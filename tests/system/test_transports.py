"""Which transport two processes use, and that their messages arrive where it cannot start."""
import os
import re
import subprocess

import pytest

from harness import ROOT
from hosts import install_card, run

TRACED = {"DPM_LOG": "debug"}
RELEASE = "9947cf2"


def talk_at_port(site, server, client, transport):
    """Each is a function that starts the scenario. Checks what both move to, if anything, and gives their traces."""
    jobs = [server("connections", "talk_at_port", "server"), client("connections", "talk_at_port", "client")]
    for job in jobs:
        job.await_output(f"packets go by {transport}" if transport else "joined a group")
    (site.folder / "go").touch()
    traces = [job.succeed() for job in jobs]
    for trace in traces:
        assert re.findall(r"packets go by (\w+)", trace)[:1] == ([transport] if transport else [])
    return traces


def behind(site, *wrapper, **environment):
    return lambda *words: site.start_command([*wrapper, site.dpm, "run", site.program(words[0]), *words[1:]],
                                             env={**TRACED, **environment})


def on(hosts, name, **environment):
    return lambda *words: hosts.start(name, *words, env={**TRACED, **environment})


def test_a_long_message_on_one_host_is_copied_once(site):
    site.run("connections", "single_copy")


def test_a_peer_in_a_user_namespace_of_its_own_gets_long_messages_through_the_ring(site):
    site.skip_if_sanitized()
    if subprocess.run(["unshare", "--map-current-user", "true"]).returncode != 0:
        pytest.skip("this user cannot make a user namespace")
    traces = talk_at_port(site, behind(site), behind(site, "unshare", "--map-current-user"), "shm")
    assert "cross-memory attach is not possible" in traces[1]


def test_two_that_force_different_transports_stay_on_their_socket(site):
    talk_at_port(site, behind(site, DPM_TRANSPORT=" Socket"), behind(site), "socket")


@pytest.mark.parametrize("settings, transport", [
    ({}, None), ({"DPM_TRANSPORT": "ucx"}, "ucx"), ({"DPM_TRANSPORT": "ucx", "UCX_TLS": "self,sm"}, "socket"),
    pytest.param({"DPM_TRANSPORT": "ofi"}, "ofi", marks=pytest.mark.full),
    pytest.param({"DPM_TRANSPORT": "ofi", "FI_PROVIDER": "nonesuch"}, "socket", marks=pytest.mark.full)])
def test_between_hosts_without_rdma_a_library_is_used_only_if_asked_for_and_working(site, hosts, settings, transport):
    talk_at_port(site, on(hosts, "n1", **settings), on(hosts, "n2", **settings), transport)


@pytest.mark.parametrize("has_card, way", [(False, "in fragments"), (True, "with RMA")])
def test_ucx_lets_a_peer_read_its_memory_only_on_a_host_with_an_rdma_card(hosts, has_card, way):
    if has_card:
        install_card(hosts, "n1", "mlx5_core")
    settings = {**TRACED, "DPM_TRANSPORT": "ucx", "UCX_NET_DEVICES": "lo"}
    trace = hosts.start("n1", "messages", "order_is_kept", env=settings).succeed()
    assert f"UCX moves long messages {way}" in trace and "packets go by ucx" in trace
    # The first to leave closes its endpoint, which the other may take for a failure of UCX.
    assert "has failed" not in re.split("disconnecting|finalizing", trace)[0]


def allow_only_port(hosts, name, port):
    rules = f"""table inet firewall {{ chain input {{ type filter hook input priority 0;
        iifname eth0 tcp flags syn / syn,ack tcp dport != {port} reject with tcp reset; }}; }}"""
    run(*hosts.on(name, ["nft", "-f", "-"]), input=rules.encode())


@pytest.mark.parametrize("settings", [
    {}, {"DPM_TRANSPORT": "ucx"}, pytest.param({"DPM_TRANSPORT": "ofi"}, marks=pytest.mark.full)])
def test_a_job_of_several_ranks_gets_through_a_firewall_by_the_port_that_the_keys_name(site, hosts, settings):
    allow_only_port(hosts, "n1", 4567)
    (site.folder / "go").touch()
    keys = ["ip_port", 4567, "ip_address", "10.77.0.1"]
    server = hosts.start("n1", "connections", "talk_at_port", "server", *keys, env=settings)
    hosts.start("n2", "connections", "talk_at_port", "client", ranks=2, env=settings).succeed()
    server.succeed()
    assert "/4567/10.77.0.1/" in (site.folder / "port").read_text()


def test_a_fixed_port_can_be_shared_and_opened_again_and_bad_keys_are_named(hosts):
    hosts.start("n1", "connections", "fixed_ports").succeed()


@pytest.fixture
def release(site):
    """The installation of the first release, built from its commit."""
    if not site.has_debians_mpi or site.sanitize:
        pytest.skip("the presets are for Debian's MPIs")
    folder = site.build.parent / "release"
    if not folder.exists():
        source = subprocess.run(["git", "-C", ROOT, "archive", RELEASE], capture_output=True)
        if source.returncode != 0:
            pytest.skip(f"this checkout lacks the commit {RELEASE}")
        folder.mkdir()
        subprocess.run(["tar", "-x", "-C", folder], input=source.stdout, check=True)
    environment = {**os.environ, "CMAKE_CXX_COMPILER_LAUNCHER": "ccache", "CCACHE_BASEDIR": str(folder),
                   "CCACHE_NOHASHDIR": "1"}
    for step in (["--preset", site.mpi_family], ["--build", "--preset", site.mpi_family, "--target", "dpm_api"]):
        subprocess.run(["cmake", *step], cwd=folder, env=environment, check=True, capture_output=True, timeout=800)
    return folder / "build" / site.mpi_family


@pytest.mark.full
@pytest.mark.parametrize("old", ["server", "client"])
def test_the_first_release_s_names_still_open_and_its_wire_protocol_is_refused_by_name(site, release, old):
    def start(role, scenario):
        program = (release if role == old else site.build) / "bin/dpm"
        return site.start_command([program, "run", site.program("connections"), scenario], env=TRACED)

    server = start("server", "publish_and_stay")
    client = start("client", "look_up_and_call").succeed(20)
    speaks = "speaks version {} of libdpm's wire protocol, and this process version {}"
    ours, theirs = speaks.format(1, 2), speaks.format(2, 1)
    assert re.search(f"MPI_Comm_connect: .*{theirs if old == 'client' else ours}", client)
    server.await_output(theirs if old == "server" else ours, 20)
    (site.folder / "done").touch()
    server.succeed()
