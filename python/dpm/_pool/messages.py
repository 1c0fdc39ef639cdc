"""What a pool and its workers send each other.

A message is a header and a pickle. A short pickle goes in one MPI message with its header. Otherwise the header is
followed by the sizes of the pickle and its buffers, and then by each of them, from and to its final place in memory.
"""
from __future__ import annotations

import mmap
import struct
from collections.abc import Generator
from typing import NamedTuple, Optional, TypeVar

from mpi4py import MPI

T = TypeVar("T")
#: Yields each request that it waits for, and gets that request's error thrown in. It yields None to be suspended.
Routine = Generator[Optional[MPI.Request], None, T]

# The kinds of message to a worker: STOP, or CALL with any of the bits after it.
STOP, CALL, WITH_COMM, CONFIRM = 0, 1, 2, 4
# The kinds of reply.
RETURNED, RAISED = 0, 1

HEADER_TAG, PART_TAG, CONFIRMATION_TAG = 0, 1, 2

#: libdpm sends this much without waiting for the receiver.
INBOX_SIZE = 8 << 10
#: The kind, the sender's rank, and the number of parts that follow.
_HEADER = struct.Struct("=iiq")
#: Counts are ints before MPI 4.
_LONGEST_PIECE = 1 << 30
#: From this size on, glibc's malloc maps fresh pages each time, and huge ones spare most of the page faults.
_SMALLEST_MAPPING = 32 << 20


class Message(NamedTuple):
    kind: int
    source: int
    parts: list[memoryview]


def send(comm: MPI.Comm, destination: int, message: Message) -> Routine[None]:
    kind, source, parts = message
    if len(parts) == 1 and _HEADER.size + len(parts[0]) <= INBOX_SIZE:
        comm.Send(_HEADER.pack(kind, source, 0) + parts[0], destination, HEADER_TAG)
        return
    comm.Send(_HEADER.pack(kind, source, len(parts)), destination, HEADER_TAG)
    for part in [memoryview(struct.pack(f"={len(parts)}q", *map(len, parts))), *parts]:
        for offset in range(0, len(part), _LONGEST_PIECE):
            request = comm.Isend(part[offset:offset + _LONGEST_PIECE], destination, PART_TAG)
            # One that is complete at once may be the native MPI's, and the loop waits only for libdpm's.
            if not request.Test():
                yield request


def receive(comm: MPI.Comm, source: int) -> Routine[Message]:
    inbox = bytearray(INBOX_SIZE)
    yield comm.Irecv(inbox, source, HEADER_TAG)
    kind, source, count = _HEADER.unpack_from(inbox)
    if count == 0:
        # Unpickling stops at the pickle's end.
        return Message(kind, source, [memoryview(inbox)[_HEADER.size:]])
    sizes = memoryview(bytearray(8 * count))
    yield comm.Irecv(sizes, source, PART_TAG)
    parts = [_allocate(size) for size in sizes.cast("q")]
    for part in parts:
        for offset in range(0, len(part), _LONGEST_PIECE):
            yield comm.Irecv(part[offset:offset + _LONGEST_PIECE], source, PART_TAG)
    return Message(kind, source, parts)


def complete(routine: Routine[T]) -> T:
    """Runs a routine on this thread, blocking in each of its requests."""
    try:
        while True:
            request = next(routine)
            assert request is not None
            request.Wait()
    except StopIteration as stop:
        value: T = stop.value
        return value


def _allocate(size: int) -> memoryview:
    """Writable memory that is not cleared first, as a bytearray would be."""
    if size < _SMALLEST_MAPPING:
        return memoryview(MPI.memory.allocate(size))  # type: ignore[arg-type]
    mapping = mmap.mmap(-1, size, flags=mmap.MAP_PRIVATE)
    try:
        mapping.madvise(mmap.MADV_HUGEPAGE)
    except OSError:
        pass  # the kernel has no huge pages
    return memoryview(mapping)
