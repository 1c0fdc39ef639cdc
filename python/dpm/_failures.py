"""Going on after a failure: the calls of ULFM, whether or not mpi4py was built with them."""
from __future__ import annotations

import ctypes
from typing import Optional, TypeVar, cast

from mpi4py import MPI

from ._calls import call, handle, output
from ._request import Request, start

CommT = TypeVar("CommT", bound=MPI.Comm)

# The error classes, for MPI.Exception.Get_error_class(). They depend on the MPI, and are read at their first use.
ERR_PROC_FAILED: int
ERR_PROC_FAILED_PENDING: int
ERR_REVOKED: int


def __getattr__(name: str) -> int:
    classes = {name: ctypes.c_int() for name in ("ERR_PROC_FAILED", "ERR_PROC_FAILED_PENDING", "ERR_REVOKED")}
    if name not in classes:
        raise AttributeError(name)
    call("DPM_Ulfm_error_classes", *map(ctypes.byref, classes.values()))
    return classes[name].value


def _null_like(comm: CommT) -> CommT:
    return cast(CommT, MPI.Intercomm() if comm.Is_inter() else MPI.Intracomm())


def _group(function: str, comm: MPI.Comm) -> MPI.Group:
    group = MPI.Group()
    call(function, handle(comm), output(group))
    return group


def shrink(comm: CommT) -> CommT:
    """A new communicator of the members that still run. All of them call this, and get the same members."""
    survivors = _null_like(comm)
    call("MPIX_Comm_shrink", handle(comm), output(survivors))
    return survivors


def ishrink(comm: CommT) -> Request[CommT]:
    survivors = _null_like(comm)
    return start("MPIX_Comm_ishrink", handle(comm), output(survivors), value=lambda: survivors)


def get_failed(comm: MPI.Comm) -> MPI.Group:
    """The members that this process knows to have failed. A later call gives the same ones first."""
    return _group("MPIX_Comm_get_failed", comm)


def ack_failed(comm: MPI.Comm, num_to_ack: Optional[int] = None) -> int:
    """Acknowledges that many of get_failed(), or all. Gives how many are acknowledged now."""
    acknowledged, most = ctypes.c_int(), (1 << 31) - 1
    call("MPIX_Comm_ack_failed", handle(comm), most if num_to_ack is None else min(num_to_ack, most),
         ctypes.byref(acknowledged))
    return acknowledged.value


def failure_ack(comm: MPI.Comm) -> None:
    """The older form of ack_failed(comm)."""
    call("MPIX_Comm_failure_ack", handle(comm))


def failure_get_acked(comm: MPI.Comm) -> MPI.Group:
    """The members whose failure is acknowledged."""
    return _group("MPIX_Comm_failure_get_acked", comm)


def revoke(comm: MPI.Comm) -> None:
    """Makes every member's calls on `comm` fail with ERR_REVOKED, except those that recover from a failure."""
    call("MPIX_Comm_revoke", handle(comm))


def is_revoked(comm: MPI.Comm) -> bool:
    flag = ctypes.c_int()
    call("MPIX_Comm_is_revoked", handle(comm), ctypes.byref(flag))
    return bool(flag)


def agree(comm: MPI.Comm, flag: int) -> int:
    """The bitwise and of the living members' flags. All raise if a member has failed and that is not acknowledged."""
    value = ctypes.c_int(flag)
    call("MPIX_Comm_agree", handle(comm), ctypes.byref(value))
    return value.value


def iagree(comm: MPI.Comm, flag: int) -> Request[int]:
    value = ctypes.c_int(flag)
    return start("MPIX_Comm_iagree", handle(comm), ctypes.byref(value), value=lambda: value.value)
