"""What mpi4py and its users do. The argument names one of these functions, which parent and children both run."""
import math
import os
import socket
import sys
from array import array
from concurrent.futures import ThreadPoolExecutor

from mpi4py import MPI
from mpi4py.futures import MPIPoolExecutor

PARENT = MPI.Comm.Get_parent()


def other_side(count):
    return PARENT or MPI.COMM_WORLD.Spawn(sys.executable, sys.argv, count)


def traffic():
    """It ends with its communicators alive."""
    inter = other_side(2)
    assert inter.allreduce([bool(PARENT)]) == [not PARENT] * inter.remote_size
    whole = inter.Merge(high=bool(PARENT))
    assert whole.allgather({"rank": whole.rank}) == [{"rank": rank} for rank in range(whole.size)]
    after, before = (whole.rank + 1) % whole.size, (whole.rank - 1) % whole.size
    assert whole.sendrecv(bytes([whole.rank]) * 10**6, after, source=before) == bytes([before]) * 10**6
    sums = array("d", range(50000))
    whole.Allreduce(MPI.IN_PLACE, sums)
    assert sums == array("d", range(0, 50000 * whole.size, whole.size))
    whole.issend("untested", after, tag=3).Free()
    while not whole.iprobe(before, 3):
        pass
    assert whole.recv(source=before) == "untested"
    try:
        whole.send(None, whole.size)
    except MPI.Exception as error:
        assert error.Get_error_class() == MPI.ERR_RANK and "MPI_Send" in str(error)
    else:
        raise AssertionError("a send to no rank succeeded")


def callbacks():
    """A callback takes the interpreter's lock and frees a communicator, while another thread communicates."""
    inter = other_side(1)
    busy, holder, held = inter.Dup(), inter.Dup(), inter.Dup()
    holder.Set_attr(MPI.Comm.Create_keyval(delete_fn=lambda comm, key, value: value.Free()), held)
    with ThreadPoolExecutor() as threads:
        echoes = threads.submit(lambda: [busy.sendrecv(number, 0) for number in range(200)])
        holder.Free()
        assert held == MPI.COMM_NULL and echoes.result() == list(range(200))
    inter.Disconnect()


def pools():
    def work(base):
        with MPIPoolExecutor(2) as pool:
            return list(pool.map(math.factorial, range(base, base + 8))), pool.submit(os.getpid).result()

    with ThreadPoolExecutor() as threads:
        (first, first_pid), (second, second_pid) = threads.map(work, [0, 8])
    assert first + second == [math.factorial(number) for number in range(16)]
    assert len({first_pid, second_pid, os.getpid()}) == 3


def windows():
    whole = other_side(2).Merge(high=bool(PARENT))
    counter = MPI.Win.Allocate(8, 8, comm=whole)
    cell = memoryview(counter.tomemory()).cast("q")
    cell[0] = 0
    whole.Barrier()
    one, ticket = array("q", [1]), array("q", [-1])
    counter.Lock(0, MPI.LOCK_SHARED)
    counter.Fetch_and_op(one, ticket, 0)
    counter.Unlock(0)
    assert sorted(whole.allgather(ticket[0])) == [0, 1, 2] and counter.flavor == MPI.WIN_FLAVOR_ALLOCATE
    assert cell[0] == (3 if whole.rank == 0 else 0)
    counter.Free()

    ranks = array("i", [-1] * whole.size)
    table = MPI.Win.Create(ranks, ranks.itemsize, comm=whole)
    own = array("i", [whole.rank])
    table.Fence()
    for target in range(whole.size):
        table.Put(own, target, whole.rank)
    table.Fence()
    assert list(ranks) == [0, 1, 2] and table.group.size == 3
    table.Free()


def join():
    with socket.socket(fileno=0) as end:
        inter = MPI.Comm.Join(end.fileno())
    assert inter.sendrecv(os.getpid(), 0) != os.getpid()
    inter.Disconnect()


if __name__ == "__main__":
    globals()[sys.argv[1]]()
    sys.stdout.write("finished\n")
