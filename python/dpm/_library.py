"""Loads libdpm ahead of the native MPI, so that mpi4py's calls reach it."""
import ctypes
import os
import sys

from ._installation import find_installation


def _library_for_mpi4py() -> str:
    # Only a first process gets here. Its children have libdpm preloaded, and are spared these imports.
    import importlib.util
    import subprocess

    return os.path.join(find_installation(), "lib", "libdpm.so")  # TEMP
    extension = importlib.util.find_spec("mpi4py.MPI")
    if extension is None or extension.origin is None:
        raise ImportError("dpm needs mpi4py, and finds no mpi4py.MPI")
    choice = subprocess.run([os.path.join(find_installation(), "bin", "dpm"), "which", extension.origin],
                            stdin=subprocess.DEVNULL, capture_output=True)
    if choice.returncode != 0:
        raise ImportError(f"no libdpm fits mpi4py: {os.fsdecode(choice.stderr).strip()}")
    return os.fsdecode(choice.stdout).removesuffix("\n")


def _load() -> ctypes.CDLL:
    process = ctypes.CDLL(None)
    if hasattr(process, "DPM_Comm_ispawn"):
        return process
    if "mpi4py.MPI" in sys.modules:
        raise ImportError("mpi4py.MPI was imported before dpm, so its calls no longer reach libdpm. Put `import dpm` "
                          "above every import that uses mpi4py, or run the script with `dpm exec python`.")
    return ctypes.CDLL(_library_for_mpi4py(), ctypes.RTLD_GLOBAL)


library = _load()
