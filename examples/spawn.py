"""Spawns itself without blocking, and looks at the children through their job. Run it with plain `python`."""
import sys

import dpm
from mpi4py import MPI

parent = MPI.Comm.Get_parent()
if parent:
    parent.gather(MPI.COMM_WORLD.rank ** 2)
    parent.Disconnect()
else:
    request = dpm.ispawn(sys.executable, [__file__], maxprocs=3, info={"env": {"OMP_NUM_THREADS": 1}})
    print("the parent goes on while its children start")
    children = request.wait()
    job = dpm.Job(children)
    print(children.gather(None, root=MPI.ROOT))
    children.Disconnect()
    print(f"{job.size} children ended with code {job.wait(timeout=60)}")
