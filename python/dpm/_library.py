"""Loads libdpm ahead of the native MPI, so that mpi4py's calls reach it."""
import ctypes
import os
import sys


def _library_for_mpi4py() -> str:
    """Of the installed builds, the one for the MPI that mpi4py will load."""
    # Only a first process gets here. Its children have libdpm preloaded, and are spared these imports.
    import importlib.util
    import subprocess

    from ._installation import find_program

    extension = importlib.util.find_spec("mpi4py.MPI")
    if extension is None or extension.origin is None:
        raise ImportError("dpm needs mpi4py, and finds no mpi4py.MPI")
    choice = subprocess.run([find_program(), "which", os.path.abspath(extension.origin)], stdin=subprocess.DEVNULL,
                            capture_output=True)
    if choice.returncode != 0:
        raise ImportError(f"there is no libdpm for mpi4py's MPI: {os.fsdecode(choice.stderr).strip()}")
    return os.fsdecode(choice.stdout).removesuffix("\n")


def _load() -> ctypes.CDLL:
    process = ctypes.CDLL(None)
    if hasattr(process, "DPM_Comm_ispawn"):
        return process
    way_out = "Put `import dpm` above every import that uses MPI, or run the script with `dpm exec python`."
    if "mpi4py.MPI" in sys.modules:
        raise ImportError(f"mpi4py.MPI was imported before dpm, so its calls no longer reach libdpm. {way_out}")
    if hasattr(process, "MPI_Init"):
        raise ImportError(f"an MPI library was loaded before dpm, so mpi4py's calls would not reach libdpm. {way_out}")
    return ctypes.CDLL(_library_for_mpi4py(), ctypes.RTLD_GLOBAL)


library = _load()
