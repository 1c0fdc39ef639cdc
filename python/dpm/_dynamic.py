"""Spawn, accept, connect and disconnect."""
from __future__ import annotations

import contextlib
import ctypes
import os
from collections.abc import Iterator, Mapping, Sequence
from typing import NamedTuple, Optional, Union

from mpi4py import MPI

from ._calls import HandleType, handle, output
from ._request import Request, start

Text = Union[str, "os.PathLike[str]"]
#: Info keys. A value may also be a number or a truth value, a list (of hosts, say), or a mapping (of variables).
Keys = Union[MPI.Info, Mapping[str, object], None]


class Program(NamedTuple):
    """One program of ispawn_multiple."""

    command: Text
    args: Sequence[Text] = ()
    maxprocs: int = 1
    info: Keys = None


def _info_value(key: str, value: object) -> str:
    if isinstance(value, Mapping):
        lines = [f"{name}={text}" for name, text in value.items()]
        if any("\n" in line for line in lines):
            raise ValueError(f"the info key {key} cannot hold a value of several lines")
        return "\n".join(lines)
    if isinstance(value, (list, tuple)):
        return (":" if key == "path" else ",").join(map(str, value))
    return str(value).lower() if isinstance(value, bool) else str(value)


@contextlib.contextmanager
def as_info(keys: Keys, warm: bool = False) -> Iterator[MPI.Info]:
    info = keys.Dup() if isinstance(keys, MPI.Info) and keys else MPI.Info.Create()
    try:
        if keys is not None and not isinstance(keys, MPI.Info):
            for key, value in keys.items():
                info.Set(key, _info_value(key, value))
        if warm:
            info.Set("dpm_standby", "true")
        yield info
    finally:
        info.Free()


def _c_string(text: Text) -> bytes:
    encoded = os.fsencode(text)
    if b"\0" in encoded:
        raise ValueError(f"{text!r} has a null character")
    return encoded


def _c_strings(texts: Sequence[Text]) -> ctypes.Array[ctypes.c_char_p]:
    """With a null pointer at the end."""
    if isinstance(texts, (str, bytes)):
        raise TypeError(f"args is a list of arguments, not the one string {texts!r}")
    return (ctypes.c_char_p * (len(texts) + 1))(*map(_c_string, texts))


def _c_int(number: int) -> ctypes.c_int:
    if ctypes.c_int(number).value != number:
        raise OverflowError(f"{number} does not fit a C int")
    return ctypes.c_int(number)


def ispawn_multiple(programs: Sequence[Program], *, warm: bool = False, comm: MPI.Intracomm = MPI.COMM_SELF,
                    root: int = 0) -> Request[MPI.Intercomm]:
    """Starts several programs as one job. See ispawn."""
    count, children = len(programs), MPI.Intercomm()
    argvs = [_c_strings(program.args) for program in programs]
    with contextlib.ExitStack() as stack:
        infos = [stack.enter_context(as_info(program.info, warm)) for program in programs]
        request = start("DPM_Comm_ispawn_multiple", count, _c_strings([program.command for program in programs]),
                        (ctypes.c_void_p * count)(*map(ctypes.addressof, argvs)),
                        (ctypes.c_int * count)(*(_c_int(program.maxprocs) for program in programs)),
                        (HandleType * count)(*map(handle, infos)), _c_int(root), handle(comm), output(children),
                        None, value=lambda: children, is_cancellable=True)
    return request


def ispawn(command: Text, args: Sequence[Text] = (), maxprocs: int = 1, info: Keys = None, *, warm: bool = False,
           comm: MPI.Intracomm = MPI.COMM_SELF, root: int = 0) -> Request[MPI.Intercomm]:
    """The nonblocking Intracomm.Spawn, collective over `comm`.

    With `warm`, the next such job is started ahead and parked, so that the next such spawn only has to connect.
    If the root cancels it in time, the children are killed, and every rank gets a null communicator.
    """
    return ispawn_multiple([Program(command, args, maxprocs, info)], warm=warm, comm=comm, root=root)


def spawn(command: Text, args: Sequence[Text] = (), maxprocs: int = 1, info: Keys = None, *, warm: bool = False,
          comm: MPI.Intracomm = MPI.COMM_SELF, root: int = 0) -> MPI.Intercomm:
    """Does ispawn, and waits. Ctrl-C cancels it."""
    request = ispawn(command, args, maxprocs, info, warm=warm, comm=comm, root=root)
    try:
        return request.wait()
    finally:
        request.cancel()


def _meet(function: str, port: Optional[str], keys: Keys, comm: MPI.Intracomm, root: int) -> Request[MPI.Intercomm]:
    peers = MPI.Intercomm()
    with as_info(keys) as info:
        return start(function, _c_string(port or ""), handle(info), _c_int(root), handle(comm), output(peers),
                     value=lambda: peers, is_cancellable=True)


def iaccept(port: Optional[str], info: Keys = None, *, comm: MPI.Intracomm = MPI.COMM_SELF,
            root: int = 0) -> Request[MPI.Intercomm]:
    """The nonblocking Intracomm.Accept. If the root cancels it in time, every rank gets a null communicator."""
    return _meet("DPM_Comm_iaccept", port, info, comm, root)


def iconnect(port: Optional[str], info: Keys = None, *, comm: MPI.Intracomm = MPI.COMM_SELF,
             root: int = 0) -> Request[MPI.Intercomm]:
    """The nonblocking Intracomm.Connect. If the root cancels it in time, every rank gets a null communicator."""
    return _meet("DPM_Comm_iconnect", port, info, comm, root)


def idisconnect(comm: MPI.Comm) -> Request[None]:
    """The nonblocking Comm.Disconnect. `comm` becomes null at once."""
    return start("DPM_Comm_idisconnect", output(comm), value=lambda: None)
