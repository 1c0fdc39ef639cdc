"""Nothing hangs or leaks over many cycles. ./dev soak runs these at full size, and the other suites at a part of it."""
import os
import re
import time

import pytest

DIVISOR = 1 if os.environ.get("DPM_TEST_SOAK") else 10 if os.environ.get("DPM_TEST_FULL") else 50
SECONDS = 60 + 1200 / DIVISOR


@pytest.fixture
def soak(site, request):
    """Checks a run's output for a flat footprint, and afterwards that no file is left."""
    start = time.monotonic()

    def check(output):
        rows = [[int(field) for field in row] for row in re.findall(r"footprint (\d+) (\d+) (\d+)", output)]
        assert len(rows) == 10, output
        # A peer that is slow to exit raises one sample, and a leak raises all the later ones.
        early, late = ([min(column) for column in zip(*part)] for part in (rows[2:6], rows[6:]))
        print(f"\n{site.mpi_family} {os.environ.get('DPM_TRANSPORT', 'shm')} {request.node.name}:"
              f" {time.monotonic() - start:.0f} s; descriptors, mappings and heap KiB"
              f" went from {early} to {late}", *re.findall(r"\d+ of the kills.*", output), sep="; ")
        assert late[0] <= early[0]
        assert site.sanitize or late[1] <= early[1] + 2 and late[2] <= early[2] + 128

    yield check
    assert site.close() == []
    assert [name for name in site.temporary_files() if "dpm" in name] == []


def test_spawns(site, soak):
    soak(site.run("soak", "spawns", 2000 // DIVISOR, seconds=SECONDS))


def test_connect_cycles(site, soak):
    (site.folder / "accept").touch()
    client = site.start("soak", "connections", 20000 // DIVISOR, "client")
    soak(site.run("soak", "connections", 20000 // DIVISOR, "server", seconds=SECONDS))
    client.succeed()


def test_clients_queued_at_one_port(site):
    count = max(200 // DIVISOR, 10)
    server = site.start("soak", "connections", count, "server")
    clients = [site.start("soak", "connections", 1, "client", env={"DPM_LOG": "debug"}) for _ in range(count)]
    for client in clients:
        client.await_output("waiting at the port", SECONDS)
    (site.folder / "accept").touch()
    for job in (*clients, server):
        job.succeed(SECONDS)


def test_kills(site, soak):
    soak(site.run("soak", "kills", 1000 // DIVISOR, seconds=SECONDS))
