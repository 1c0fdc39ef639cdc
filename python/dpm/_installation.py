"""Finds the dpm program, which knows where the rest of libdpm is."""
import os
import sys

_PACKAGE = os.path.dirname(os.path.abspath(__file__))


def find_program() -> str:
    """A wheel's own, that of the build folder around the package, the environment's, or one in PATH."""
    folders = [os.path.join(_PACKAGE, "_native"), os.path.dirname(os.path.dirname(_PACKAGE)), sys.prefix]
    for folder in [*(os.path.join(folder, "bin") for folder in folders), *os.get_exec_path()]:
        program = os.path.realpath(os.path.join(folder, "dpm"))
        if os.path.isfile(program) and os.path.isfile(os.path.join(os.path.dirname(program), "../lib/libdpm.so")):
            return program
    raise ImportError(f"libdpm is not installed: it is not in {_PACKAGE} or {sys.prefix}, and PATH has no dpm program")


def run_program() -> None:
    """The `dpm` command of a wheel."""
    import signal
    for number in (signal.SIGPIPE, signal.SIGXFSZ):
        signal.signal(number, signal.SIG_DFL)  # Python ignores these, and exec would pass that on
    program = find_program()
    os.execv(program, [program, *sys.argv[1:]])
