"""The extensions, from Python. The first argument names a scenario, and a second makes this process its child."""
import asyncio
import os
import signal
import sys
import threading
import time

import dpm
from mpi4py import MPI

PLACE = {"host": os.environ["TEST_CHILD_HOSTS"]} if "TEST_CHILD_HOSTS" in os.environ else {}


def own_arguments(*more):
    return [__file__, sys.argv[1], "child", *more]


def error_of(action, kind=MPI.Exception):
    try:
        action()
    except kind as error:
        return error
    raise AssertionError("no error")


def spawns(parent):
    if parent:
        parent.gather((MPI.COMM_WORLD.Get_attr(MPI.APPNUM), sys.argv[3:], os.environ.get("GREETING"), os.getpid()))
        dpm.idisconnect(parent).wait()
        assert not parent
        sys.exit(3 * MPI.COMM_WORLD.rank)
    programs = [dpm.Program(sys.executable, own_arguments("", "two words", "é"), 1, PLACE),
                dpm.Program(sys.executable, own_arguments(), 1, {**PLACE, "env": {"GREETING": "a b"}})]
    request = dpm.ispawn_multiple(programs)
    assert MPI.Request.Waitany([MPI.REQUEST_NULL, request]) == 1
    children = request.wait()
    assert request.test() == (True, children) and isinstance(children, MPI.Intercomm)
    job = dpm.Job(children)
    told = children.gather(None, root=MPI.ROOT)
    assert [facts[:3] for facts in told] == [(0, ["", "two words", "é"], None), (1, [], "a b")]
    assert [(rank.pid, rank.state) for rank in job.ranks] == [(facts[3], "running") for facts in told]
    assert {rank.host for rank in job.ranks} == {os.environ["EXPECTED_HOST"]} and job.name in repr(job)
    assert job.poll() is None
    error_of(lambda: job.wait(timeout=0.01), TimeoutError)
    children.Disconnect()
    assert job.wait() == job.poll() == 3 and [rank.exit_code for rank in job.ranks] == [0, 3]

    unwanted = dpm.ispawn("sleep", ["3600"], info=PLACE)
    error_of(lambda: unwanted.wait(timeout=0.01), TimeoutError)
    unwanted.cancel()
    assert not unwanted.wait()

    missing = dpm.ispawn("./missing")
    for _ in range(2):
        error = error_of(missing.wait)
        assert error.Get_error_class() == MPI.ERR_SPAWN and "missing" in str(error)
    assert "timeout" in str(error_of(lambda: dpm.spawn(sys.executable, info={"timeout": "soon"})))
    assert error_of(lambda: dpm.ispawn("true", root=1)).Get_error_class() == MPI.ERR_ROOT
    error_of(lambda: dpm.ispawn("true", "one string"), TypeError)
    error_of(lambda: dpm.ispawn("true", ["a\0b"]), ValueError)
    error_of(lambda: dpm.ispawn("true", maxprocs=(1 << 32) + 1), OverflowError)
    error_of(lambda: dpm.Job(MPI.COMM_WORLD), ValueError)


def warm(parent):
    """A parked child has started before the spawn that gets it."""
    if parent:
        parent.send(os.getpid(), 0)
        return parent.Disconnect()
    os.mkdir("started")
    pids = []
    for _ in range(2):
        while pids and len(started := set(os.listdir("started"))) < 2:
            time.sleep(0.01)
        children = dpm.spawn("/bin/sh", ["-c", 'touch started/$$; exec "$@"', "sh", sys.executable, *own_arguments()],
                             warm=True)
        pids.append(children.recv(source=0))
        children.Disconnect()
    assert started == set(map(str, pids))


def ports(_):
    """Two ranks."""
    world = MPI.COMM_WORLD
    port = world.bcast(MPI.Open_port() if world.rank == 0 else None)
    unwanted = dpm.iaccept(port if world.rank == 0 else None, comm=world)
    if world.rank == 0:
        error_of(lambda: unwanted.wait(timeout=0.01), TimeoutError)
        assert unwanted.test() == (False, None)
        unwanted.cancel()
    assert not unwanted.wait()

    async def meet():
        return await (dpm.iaccept(port) if world.rank == 0 else dpm.iconnect(port, {"timeout": 60}))

    other = asyncio.run(meet())
    assert other.sendrecv(world.rank, 0, source=0) == 1 - world.rank
    other.Disconnect()
    assert error_of(dpm.iconnect("no port").wait).Get_error_class() == MPI.ERR_PORT


def interrupt_soon():
    signal.signal(signal.SIGINT, signal.default_int_handler)
    threading.Timer(0.1, signal.pthread_kill, [threading.get_ident(), signal.SIGINT]).start()


def interrupted_spawn(_):
    interrupt_soon()
    dpm.spawn("sleep", ["3600"])


def interrupted_ispawn(_):
    dpm.ispawn("sleep", ["3600"])
    interrupt_soon()
    dpm.ispawn("sleep", ["3600"]).wait()


def interrupted_iaccept(_):
    interrupt_soon()
    dpm.iaccept(MPI.Open_port()).wait()


def resilient(_):
    """Three ranks of a resilient job."""
    world = MPI.COMM_WORLD
    if world.rank == 1:
        world.recv(source=0)
        world.recv(source=2)
        os.kill(os.getpid(), signal.SIGKILL)
    world.send(None, 1)
    assert error_of(lambda: world.recv(source=1)).Get_error_class() == dpm.ERR_PROC_FAILED
    assert dpm.get_failed(world).size == dpm.ack_failed(world) == 1
    assert dpm.agree(world, 7 - world.rank) == 5
    if world.rank == 0:
        dpm.revoke(world)
    assert error_of(lambda: world.recv(source=2 - world.rank)).Get_error_class() == dpm.ERR_REVOKED
    assert dpm.is_revoked(world) and dpm.shrink(world).allgather(world.rank) == [0, 2]


def survivors(parent):
    """Two ranks, with DPM_ULFM=1."""
    if parent:
        return parent.Merge(True).recv(source=0)
    world = MPI.COMM_WORLD
    children = dpm.spawn(sys.executable, own_arguments(), info=PLACE, comm=world)
    whole = children.Merge()
    world.Barrier()
    if world.rank == 0:
        job = dpm.Job(children)
        job.kill()
        assert job.wait() == 128 + signal.SIGKILL and job.ranks[0][2:] == ("killed", None, signal.SIGKILL)
    assert error_of(lambda: whole.recv(source=2)).Get_error_class() == dpm.ERR_PROC_FAILED
    assert MPI.Group.Compare(dpm.get_failed(whole), whole.group.Incl([2])) == MPI.IDENT
    assert error_of(lambda: dpm.agree(whole, 1)).Get_error_class() == dpm.ERR_PROC_FAILED
    assert dpm.ack_failed(whole, 0) == 0 and dpm.ack_failed(whole) == 1
    dpm.failure_ack(whole)
    assert dpm.failure_get_acked(whole).size == 1 and not dpm.is_revoked(whole)
    assert dpm.agree(whole, 6 - world.rank) == 4 and dpm.iagree(whole, 3 + 4 * world.rank).wait() == 3
    if world.rank == 0:
        dpm.revoke(whole)
    assert error_of(lambda: whole.recv(source=1 - world.rank)).Get_error_class() == dpm.ERR_REVOKED
    assert dpm.is_revoked(whole) and len({dpm.ERR_REVOKED, dpm.ERR_PROC_FAILED, dpm.ERR_PROC_FAILED_PENDING}) == 3
    for rest in dpm.shrink(whole), dpm.ishrink(whole).wait():
        assert type(rest) is MPI.Intracomm and rest.allreduce(world.rank + 1) == 3
    assert not dpm.shrink(children)


if __name__ == "__main__":
    its_parent = MPI.Comm.Get_parent()
    is_child = bool(its_parent)
    globals()[sys.argv[1]](its_parent)
    if not is_child:
        print("finished")
