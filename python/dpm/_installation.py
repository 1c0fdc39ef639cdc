"""Finds the folder that has libdpm's bin/ and lib/."""
import os
import sys

_PACKAGE = os.path.dirname(os.path.abspath(__file__))


def find_installation() -> str:
    """A wheel's own, the build folder around the package, the environment's, or that of a `dpm` in PATH."""
    on_path = (os.path.realpath(os.path.join(folder, "dpm")) for folder in os.get_exec_path())
    folders = [os.path.join(_PACKAGE, "_native"), os.path.dirname(os.path.dirname(_PACKAGE)), sys.prefix,
               *(os.path.dirname(os.path.dirname(program)) for program in on_path)]
    for folder in folders:
        if all(os.path.isfile(os.path.join(folder, file)) for file in ("bin/dpm", "lib/libdpm.so")):
            return folder
    raise ImportError(f"libdpm is not installed: it is not in {_PACKAGE} or {sys.prefix}, and PATH has no dpm program")


def run_program() -> None:
    """The `dpm` command of a wheel."""
    import signal
    for number in (signal.SIGPIPE, signal.SIGXFSZ):
        signal.signal(number, signal.SIG_DFL)  # Python ignores these, and exec would pass that on
    program = os.path.join(find_installation(), "bin", "dpm")
    os.execv(program, [program, *sys.argv[1:]])
