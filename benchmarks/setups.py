"""The MPIs and settings that are compared, and how a program is compiled and run on each."""
import os
import re
import signal
import subprocess
import tempfile
from dataclasses import dataclass, field
from pathlib import Path
from typing import Optional

SOURCES = Path(__file__).resolve().parent


@dataclass
class Setup:
    name: str
    compiler: list[str]
    launcher: list[str]
    environment: dict[str, str] = field(default_factory=dict)
    # What comes between the launcher and the program.
    wrapper: list[str] = field(default_factory=list)

    def compile(self, program: str, folder: Path) -> Path:
        binary = folder / self.name.replace(" ", "") / program
        if not binary.exists():
            binary.parent.mkdir(exist_ok=True)
            command, *flags = self.compiler
            subprocess.run([command, "-O2", SOURCES / f"{program}.c", "-o", binary, *flags], check=True)
        return binary

    def run(self, binary: Path, ranks: int, arguments: list[str], environment: dict[str, str],
            seconds: float) -> dict[str, float]:
        """The figures that the job printed before it ended, or was ended for hanging."""
        command = [*self.launcher, "-n", str(ranks), *self.wrapper, str(binary), *arguments]
        with tempfile.TemporaryDirectory() as folder, tempfile.TemporaryFile("w+", errors="replace") as log:
            job = subprocess.Popen(command, cwd=folder, stdin=subprocess.DEVNULL, stdout=log, stderr=log,
                                   env={**os.environ, **self.environment, **environment, "TMPDIR": folder},
                                   start_new_session=True)
            for ending, patience in ((signal.SIGTERM, seconds), (signal.SIGKILL, 3)):
                try:
                    job.wait(patience)
                except subprocess.TimeoutExpired:
                    os.killpg(job.pid, ending)
            log.seek(0)
            return {figure: float(value) for figure, value in re.findall(r"RESULT (\S+) (\S+)", log.read())}


def at_prefix(name: str, prefix: Path, environment: dict[str, str]) -> Setup:
    compiler = ["cc", f"-I{prefix}/include", f"-L{prefix}/lib", f"-Wl,-rpath,{prefix}/lib", "-lmpi"]
    path = {"PATH": f"{prefix}/bin:{os.environ['PATH']}"}
    return Setup(name, compiler, [f"{prefix}/bin/mpiexec"], {**environment, **path})


def setups(build: Path, openmpi5: Optional[Path], mpich5: Optional[Path]) -> dict[str, Setup]:
    def debian(name: str, environment: dict[str, str], *wrapper: str) -> Setup:
        return Setup(name, ["mpicc.openmpi"], ["mpiexec.openmpi"], environment, list(wrapper))

    found = [
        debian("libdpm", {}, "env", f"LD_PRELOAD={build}/lib/libdpm.so"),
        debian("stock", {}),
        debian("pml ucx", {"OMPI_MCA_pml": "ucx", "OMPI_MCA_pml_ucx_tls": "any", "OMPI_MCA_pml_ucx_devices": "any"}),
        debian("pml ob1", {"OMPI_MCA_pml": "ob1"}),
    ]
    if openmpi5:
        found.append(at_prefix("Open MPI 5", openmpi5, {}))
    if mpich5:
        found.append(at_prefix("MPICH 5", mpich5, {"MPIR_CVAR_CH4_NETMOD": "ofi"}))
    return {setup.name: setup for setup in found}
