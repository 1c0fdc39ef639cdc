"""Working dynamic process management for mpi4py.

Import this before mpi4py.MPI. Spawn, ports and names then go through libdpm, with no launcher and no preloading.
The names below are libdpm's extensions, and dpm.futures has a pool of workers.

The import does not initialize MPI, so mpi4py.rc can be set after it. The first use of an extension does.
"""
from . import _library  # noqa: F401 (loads libdpm)

TYPE_CHECKING = False  # importing typing would cost every child some milliseconds

__all__ = [
    "spawn", "ispawn", "ispawn_multiple", "iaccept", "iconnect", "idisconnect", "Program", "Request", "Job", "Rank",
    "shrink", "ishrink", "get_failed", "ack_failed", "failure_ack", "failure_get_acked", "revoke", "is_revoked",
    "agree", "iagree", "ERR_PROC_FAILED", "ERR_PROC_FAILED_PENDING", "ERR_REVOKED",
]

if TYPE_CHECKING:
    from . import futures as futures  # noqa: F401
    from ._dynamic import Program, iaccept, iconnect, idisconnect, ispawn, ispawn_multiple, spawn
    from ._failures import (ERR_PROC_FAILED, ERR_PROC_FAILED_PENDING, ERR_REVOKED, ack_failed, agree, failure_ack,
                            failure_get_acked, get_failed, iagree, is_revoked, ishrink, revoke, shrink)
    from ._job import Job, Rank
    from ._request import Request
else:
    def __getattr__(name: str) -> object:
        if name == "futures":
            import importlib
            return importlib.import_module(".futures", __name__)
        if name in __all__:
            from . import _dynamic, _failures, _job, _request
            for module in (_dynamic, _request, _job, _failures):
                if hasattr(module, name):
                    return globals().setdefault(name, getattr(module, name))
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")

    def __dir__() -> list[str]:
        return sorted({*globals(), *__all__, "futures"})
