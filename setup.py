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
import tempfile
from pathlib import Path

from setuptools import Distribution, setup
from setuptools.command.build_ext import build_ext
from wheel.bdist_wheel import bdist_wheel

ROOT = Path(__file__).resolve().parent
BUILD = os.environ.get("DPM_BUILD")
HAS_LIBRARY = BUILD != "none"


def compile_library(folder: Path) -> Path:
    options = shlex.split(os.environ.get("CMAKE_ARGS", ""))
    subprocess.run(["cmake", "-S", ROOT, "-B", folder, "-DDPM_BUILD_TESTS=OFF", *options], check=True)
    jobs = os.environ.get("CMAKE_BUILD_PARALLEL_LEVEL") or str(len(os.sched_getaffinity(0)))
    subprocess.run(["cmake", "--build", folder, "--parallel", jobs], check=True)
    return folder


class BuildLibrary(build_ext):  # type: ignore[misc]
    def run(self) -> None:
        build = Path(BUILD) if BUILD else compile_library(ROOT / "build/wheel")
        target = Path(self.build_lib, "dpm/_native")
        shutil.rmtree(target, ignore_errors=True)
        with tempfile.TemporaryDirectory() as staging:
            subprocess.run(["cmake", "--install", build, "--prefix", staging, "--strip"], check=True)
            # A wheel has no links, so each becomes a copy.
            shutil.copytree(staging, target, ignore=shutil.ignore_patterns("share"))


class NativeDistribution(Distribution):  # type: ignore[misc]
    def has_ext_modules(self) -> bool:
        return HAS_LIBRARY


class WheelForAnyPython(bdist_wheel):  # type: ignore[misc]
    def get_tag(self) -> tuple[str, str, str]:
        """The library is called through ctypes, so it does not depend on Python's version."""
        return "py3", "none", super().get_tag()[2]


version = re.findall(r"project\(libdpm VERSION (\S+)", (ROOT / "CMakeLists.txt").read_text())[0]
setup(
    version=version,
    entry_points={"console_scripts": ["dpm = dpm._installation:run_program"] if HAS_LIBRARY else []},
    distclass=NativeDistribution,
    cmdclass={"build_ext": BuildLibrary, "bdist_wheel": WheelForAnyPython},
    options={"build": {"build_base": "build/setuptools"}},
)
