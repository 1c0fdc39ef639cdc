"""Starts up as a rank of MVAPICH 1 or MPICH-GM would. The real ones need InfiniBand or Myrinet hardware."""
import os
import socket
import struct
import sys


def ints(*values):
    return struct.pack(f"{len(values)}i", *values)


def mvapich(version):
    rank, size = int(os.environ["MPIRUN_RANK"]), int(os.environ["MPIRUN_NPROCS"])
    address = os.environ["MPIRUN_HOST"], int(os.environ["MPIRUN_PORT"])
    server = socket.create_connection(address)

    def ask(packet, count):
        server.sendall(packet)
        return list(struct.unpack(f"{count}i", server.recv(4 * count, socket.MSG_WAITALL)))

    server.sendall(ints(version, rank))
    if version == 8:
        assert ask(ints(0, rank, 7, 4, rank), size) == list(range(size))
        server.sendall(ints(1))
        return
    if version > 3:
        assert ask(ints(4, rank), size) == list(range(size))
        if version == 5:
            server.close()
            server = socket.create_connection(address)
        server.sendall(ints(rank))
    table = ask(ints(4 * size + 4, *[10 * rank + peer for peer in range(size)], 7, 4, rank), 4 * size)
    assert table[size:2 * size] == [-1 if peer == rank else 10 * peer + rank for peer in range(size)]
    assert ask(ints(rank), 1) == [rank]


def gmpi():
    magic, rank, size = (int(os.environ[f"GMPI_{name}"]) for name in ("MAGIC", "ID", "NP"))
    listener = socket.create_server((os.environ["GMPI_SLAVE"], 0))
    with socket.create_connection((os.environ["GMPI_MASTER"], int(os.environ["GMPI_PORT"]))) as server:
        server.sendall(f"<<<{magic}:{rank}:{rank}:2:3:0:{os.getpid()}::{listener.getsockname()[1]}>>>".encode())
    addresses = "".join(f"<{peer}:2:3:0>" for peer in range(size))
    neighbours = "".join(f"<{peer}>" for peer in range(size))
    assert listener.accept()[0].makefile().read() == f"[[[{addresses}|||{neighbours}]]]"


if sys.argv[1] == "gmpi":
    gmpi()
else:
    mvapich(int(sys.argv[2]))
os.write(1, b"started\n")
