"""MPI-IO on a merged communicator. Views and the forms of access are compared with the host in test_differential.py."""
import array
import shutil
import subprocess

import pytest

from harness import TESTS


def test_the_shared_pointer_moves_while_its_keeper_computes(site):
    site.run("files", "shared_pointer_while_computing")


def test_atomic_accesses_never_mix(site):
    site.run("files", "atomic_mode")


def test_open_modes_act_once_for_the_whole_group(site):
    site.run("files", "modes_act_once")


def test_a_collective_write_keeps_the_bytes_that_no_rank_writes(site):
    site.run("files", "overlaps_and_holes")


def test_one_ranks_mistake_fails_the_call_on_every_rank(site):
    site.run("files", "bad_arguments")


def test_a_full_disk_is_reported_on_every_rank(site):
    (site.folder / "full").symlink_to("/dev/full")
    site.run("files", "full_disk")


def test_an_error_reaches_the_programs_handler_once(site):
    site.run("files", "handlers")


@pytest.mark.parametrize("victim", ["keeper", "other"])
def test_a_peer_that_dies_with_the_lock_gives_errors_and_no_hang(site, victim):
    job = site.start("files", "peer_dies", victim)
    job.wait()
    assert "survived" in job.output and "FAIL" not in job.output


def test_parallel_hdf5_writes_collectively_and_a_serial_reader_agrees(site):
    compiler = shutil.which(f"h5pcc.{site.host}")
    if not compiler or not shutil.which("h5dump"):
        pytest.skip(f"needs libhdf5-{site.host}-dev and hdf5-tools")
    program = site.folder / "write_grid"
    subprocess.run([compiler, "-shlib", TESTS / "system/hdf5/write_grid.c", "-o", program], cwd=site.folder, check=True)
    site.run(program, "write_grid")
    for name in "contiguous", "chunked":
        site.start_command(["h5dump", "-d", name, "-b", "NATIVE", "-o", name, "grid.h5"]).succeed()
        assert array.array("i", (site.folder / name).read_bytes()) == array.array("i", range(500 * 1200))
