"""Reads the functions that the host's headers declare, and those that libdpm defines."""
import re
import subprocess

DECLARATION = re.compile(r"(?:^|(?<=[;}]))([^;{}]*?)\b((?:MPIX?|OMPI)_\w+)\s*\(([^;{]*?)\)\s*(?:__attribute__[^;]*)?;")


def compile_with(site, wrapper, *arguments):
    """Runs mpicc or mpifort, over the compilers of this machine."""
    folder, _, name = site.mpicc.rpartition("/")
    compilers = {"OMPI_CC": "cc", "MPICH_CC": "cc", "OMPI_FC": "gfortran", "MPICH_FC": "gfortran"}
    command = [f"{folder}/{name.replace('mpicc', wrapper)}", *map(str, arguments)]
    done = subprocess.run(command, cwd=site.folder, env={**site.environment, **compilers}, text=True,
                          capture_output=True, timeout=120)
    assert done.returncode == 0, done.stderr
    return done.stdout


def includes(site):
    return "#include <mpi.h>\n" + ("#include <mpi-ext.h>\n" if site.host == "openmpi" else "")


def declared_calls(site):
    """{name: its parameters' declarations}. A predefined callback, whose name ends in _FN, is no call."""
    (site.folder / "headers.c").write_text(includes(site))
    text = compile_with(site, "mpicc", "-E", "-P", "headers.c")
    return {name: [" ".join(one.split()) for one in parameters.split(",")]
            for before, name, parameters in DECLARATION.findall(text)
            if "typedef" not in before and not name.endswith("_FN") and not parameters.startswith("*")}


def exported_symbols(site):
    listing = subprocess.check_output(["nm", "--dynamic", "--defined-only", site.library], text=True)
    return {line.split()[-1] for line in listing.splitlines()}
