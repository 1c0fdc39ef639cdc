"""Reads the functions that the native headers declare, and those that libdpm defines."""
import re
import shutil
import subprocess

DECLARATION = re.compile(r"(?:^|(?<=[;}]))([^;{}]*?)\b((?:MPIX?|OMPI)_\w+)\s*\(([^;{]*?)\)\s*(?:__attribute__[^;]*)?;")


def compile_with(site, wrapper, *arguments):
    """Runs mpicc or mpifort, over the compilers of this machine. A gfortran beside them is preferred, since only the
    one that made the MPI's modules is sure to read them."""
    folder, _, name = site.mpicc.rpartition("/")
    fortran = shutil.which("gfortran", path=folder) or "gfortran"
    compilers = {"OMPI_CC": "cc", "MPICH_CC": "cc", "OMPI_FC": fortran, "MPICH_FC": fortran}
    # Conda's MPICH leaves it to its own compilers to record where its libraries are.
    command = [f"{folder}/{name.replace('mpicc', wrapper)}", *map(str, arguments), f"-Wl,-rpath,{folder}/../lib"]
    done = subprocess.run(command, cwd=site.folder, env={**site.environment, **compilers}, text=True,
                          capture_output=True, timeout=120)
    assert done.returncode == 0, done.stderr
    return done.stdout


def includes(site):
    return "#include <mpi.h>\n" + ("#include <mpi-ext.h>\n" if site.mpi_family == "openmpi" else "")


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
