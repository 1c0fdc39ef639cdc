"""mpi4py's own ULFM methods, with no word of libdpm. Three ranks, of which the first dies."""
import os
import signal

from mpi4py import MPI


def class_of_failure(call):
    try:
        call()
    except MPI.Exception as error:
        return error.Get_error_class()


world = MPI.COMM_WORLD.Dup()
class_of_failure(lambda: world.Agree(1))
if world.rank == 0:
    os.kill(os.getpid(), signal.SIGKILL)
assert class_of_failure(world.Barrier) == MPI.ERR_PROC_FAILED
assert class_of_failure(lambda: world.Agree(1)) == MPI.ERR_PROC_FAILED
assert world.Get_failed().Translate_ranks([0], world.group) == [0] and world.Ack_failed() == 1
assert world.Agree(4 + world.rank) == 4
if world.rank == 2:
    world.Revoke()
assert class_of_failure(lambda: world.recv(source=2)) == MPI.ERR_REVOKED and world.Is_revoked()
print("survivors:", world.Shrink().allgather(world.rank))
