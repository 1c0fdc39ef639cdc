"""Builds the wheel of the Python package, with libdpm inside it. pyproject.toml has the rest.

CMAKE_ARGS       goes to CMake, as in -DMPI_C_COMPILER=mpicc.mpich. Without that, the MPI is that of `mpicc`.
DPM_BUILD=FOLDER packs that finished CMake build, and compiles nothing.
DPM_BUILD=none   leaves libdpm out, for where it is installed already.
"""
import os
import re
import shlex
import shutil
import subprocess
import sysconfig
import tempfile
from pathlib import Path

from setuptools import setup
from setuptools.command.build_py import build_py

ROOT = Path(__file__).resolve().parent
BUILD = os.environ.get("DPM_BUILD")
HAS_LIBRARY = BUILD != "none"


def compile_library(folder: Path) -> Path:
    """--fresh, since an earlier wheel may have been for another MPI."""
    options = shlex.split(os.environ.get("CMAKE_ARGS", ""))
    subprocess.run(["cmake", "--fresh", "-S", ROOT, "-B", folder, "-DDPM_BUILD_TESTS=OFF", *options], check=True)
    jobs = os.environ.get("CMAKE_BUILD_PARALLEL_LEVEL") or str(len(os.sched_getaffinity(0)))
    subprocess.run(["cmake", "--build", folder, "--parallel", jobs], check=True)
    return folder


class BuildWithLibrary(build_py):  # type: ignore[misc]
    def run(self) -> None:
        package = Path(self.build_lib, "dpm")
        shutil.rmtree(package, ignore_errors=True)
        super().run()
        if not HAS_LIBRARY:
            return
        build = Path(BUILD) if BUILD else compile_library(ROOT / "build/wheel")
        with tempfile.TemporaryDirectory() as staging:
            subprocess.run(["cmake", "--install", build, "--prefix", staging, "--strip"], check=True)
            # A wheel has no links, so each becomes a copy.
            shutil.copytree(staging, package / "_native", ignore=shutil.ignore_patterns("share"))


version = re.findall(r"project\(libdpm VERSION (\S+)", (ROOT / "CMakeLists.txt").read_text())[0]
setup(
    version=version,
    entry_points={"console_scripts": ["dpm = dpm._installation:run_program"] if HAS_LIBRARY else []},
    cmdclass={"build_py": BuildWithLibrary},
    options={
        "build": {"build_base": "build/setuptools"},
        # The library is called through ctypes, so the wheel depends on the platform but not on Python's version.
        "bdist_wheel": {"plat_name": sysconfig.get_platform() if HAS_LIBRARY else "any"},
    },
)
