"""MPI-IO on a merged communicator. test_differential.py compares views and the forms of access with native ones."""
import array
import shutil
import subprocess

import pytest

from harness import TESTS
from pythons import python_for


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


def test_the_native_mpi_converts_to_external32(site):
    site.run("files", "external_representation")
    assert (site.folder / "data").read_bytes() == b"abc0abc1abc2"


def test_a_file_that_is_left_open_holds_up_no_finalize(site):
    site.run("files", "left_open")
    assert (site.folder / "data").read_bytes() == b"xxx"


def test_mpi4py_reaches_files(site):
    (site.folder / "write.py").write_text("""
import sys
from mpi4py import MPI
parent = MPI.Comm.Get_parent()
merged = (parent or MPI.COMM_SELF.Spawn(sys.executable, [__file__], 2)).Merge(bool(parent))
file = MPI.File.Open(merged, "data", MPI.MODE_WRONLY | MPI.MODE_CREATE)
file.Write_ordered(b"%d of %d;" % (merged.rank, file.group.size))
file.Close()
""")
    site.run(python_for(site), "write.py")
    assert (site.folder / "data").read_bytes() == b"0 of 3;1 of 3;2 of 3;"


def test_an_error_reaches_the_programs_handler_once(site):
    site.run("files", "handlers")


@pytest.mark.parametrize("victim", ["keeper", "other"])
def test_a_peer_that_dies_with_the_lock_gives_errors_and_no_hang(site, victim):
    job = site.start("files", "peer_dies", victim)
    job.wait()
    assert "survived" in job.output and "FAIL" not in job.output


def test_parallel_hdf5_writes_collectively_and_a_serial_reader_agrees(site):
    compiler = shutil.which(f"h5pcc.{site.mpi_family}")
    if not compiler or not shutil.which("h5dump") or not site.has_debians_mpi:
        pytest.skip(f"needs Debian's MPI, libhdf5-{site.mpi_family}-dev and hdf5-tools")
    if site.sanitize:
        pytest.skip("under AddressSanitizer, the libp11-kit that HDF5 loads hangs at exit")
    program = site.folder / "write_grid"
    subprocess.run([compiler, "-shlib", TESTS / "system/hdf5/write_grid.c", "-o", program], cwd=site.folder, check=True)
    site.run(program, "write_grid")
    for name in "contiguous", "chunked":
        site.start_command(["h5dump", "-d", name, "-b", "NATIVE", "-o", name, "grid.h5"]).succeed()
        assert array.array("i", (site.folder / name).read_bytes()) == array.array("i", range(500 * 1200))
