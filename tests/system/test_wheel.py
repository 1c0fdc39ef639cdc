"""The Python package as pip installs it, used outside the checkout."""
import os
import re
import shutil
import tarfile
import zipfile

import pytest

from harness import ROOT
from hosts import require
from pythons import PLAIN_PYTHON, python_for

SQUARES = "[0, 1, 4, 9, 16, 25, 36, 49, 64, 81]\n"
# There may be no index to fetch setuptools and mpi4py from.
OFFLINE = ["--no-index", "--no-build-isolation", "--no-cache-dir", "--disable-pip-version-check", "--quiet"]


class Environment:
    """A fresh virtual environment, over the system's pip and mpi4py."""

    def __init__(self, site):
        self.site, self.folder = site, site.folder / "environment"
        site.skip_if_sanitized()
        site.environment.pop("PYTHONPATH", None)
        site.environment.update(PLAIN_PYTHON)
        site.start_command([python_for(site), "-m", "venv", "--system-site-packages", "--without-pip",
                            self.folder]).succeed()
        self.python = self.folder / "bin/python"

    def pip(self, command, *arguments, seconds=120, **variables):
        words = [self.python, "-m", "pip", command, *OFFLINE, *arguments]
        self.site.start_command(words, env=variables).succeed(seconds)

    def run_first_example(self, **variables):
        shutil.copy(ROOT / "examples/first_pool.py", self.site.folder)
        return self.site.finish(self.site.start_command([self.python, "first_pool.py"], env=variables))


@pytest.fixture
def environment(site):
    return Environment(site)


@pytest.fixture
def source(site):
    """Enough of it for a wheel that compiles nothing. pip writes where it builds."""
    folder = site.folder / "source"
    shutil.copytree(ROOT / "python", folder / "python")
    for name in ["pyproject.toml", "setup.py", "README.md", "CMakeLists.txt"]:
        shutil.copy(ROOT / name, folder)
    return folder


@pytest.mark.full
def test_a_wheel_holds_all_that_the_readme_s_example_needs(site, environment, source):
    environment.pip("wheel", "--no-deps", source, DPM_BUILD=str(site.build))
    [wheel] = site.folder.glob("dpm-*-py3-none-linux_*.whl")
    with zipfile.ZipFile(wheel) as archive:
        assert {"dpm/py.typed", "dpm/_native/include/dpm.h"} <= set(archive.namelist())
    environment.pip("install", wheel)
    shutil.rmtree(source)
    assert environment.run_first_example() == SQUARES
    maps = "import dpm; print(open('/proc/self/maps').read())"
    loaded = site.start_command([environment.python, "-c", maps]).succeed()
    assert "dpm/_native/lib/libdpm" in loaded and str(site.build) not in loaded
    assert site.start_command([environment.folder / "bin/dpm", "run", "-n", 2, "echo", "up"]).succeed() == "up\nup\n"


@pytest.mark.full
def test_the_manual_s_commands_make_a_wheel_and_install_it(site):
    if site.build != ROOT / "build/openmpi":
        pytest.skip("the commands are for that build")
    commands = re.search(r"^```sh\n(.*?)^```", (ROOT / "docs/python.md").read_text(), re.M | re.S)[1]
    variables = {"HOME": str(site.folder), "PYTHONPATH": "", "PIP_NO_INDEX": "1", "PIP_DISABLE_PIP_VERSION_CHECK": "1"}
    assert site.finish(site.start_command(["bash", "-ec", commands], env=variables, cwd=ROOT), 300).endswith(SQUARES)


@pytest.mark.full
def test_a_package_without_the_library_finds_the_installed_one(site, environment, source):
    environment.pip("install", source, DPM_BUILD="none")
    lost = site.start_command([environment.python, "-c", "import dpm"], env={"PATH": str(environment.folder / "bin")})
    assert lost.wait() == 1 and "ImportError: libdpm is not installed" in lost.output
    assert environment.run_first_example(PATH=f"{site.dpm.parent}:{os.environ['PATH']}") == SQUARES


@pytest.mark.full
def test_the_package_s_types_reach_its_users(site, environment, source):
    require("mypy")
    if not site.has_debians_mpi:
        pytest.skip("Debian's mypy is too old for another Python's stubs")
    environment.pip("install", source, DPM_BUILD="none")
    (site.folder / "user.py").write_text("import dpm.futures\nreveal_type(dpm.ispawn('x').wait())\n"
                                         "reveal_type(dpm.futures.PoolExecutor().submit(len, '').result())\n")
    output = site.start_command(["mypy", "--python-executable", environment.python, "user.py"]).succeed(300)
    assert '"mpi4py.MPI.Intercomm"' in output and '"builtins.int"' in output


@pytest.mark.full
def test_a_source_distribution_has_all_that_cmake_needs(site, environment):
    script = f"from setuptools.build_meta import build_sdist; build_sdist({str(site.folder)!r})"
    source = shutil.copytree(ROOT, site.folder / "source", ignore=shutil.ignore_patterns(".*", "build", "build-matrix"))
    site.start_command([environment.python, "-c", script], cwd=source).succeed()
    with tarfile.open(*site.folder.glob("dpm-*.tar.gz")) as archive:
        archive.extractall(site.folder / "unpacked")
    site.start_command(["cmake", "-S", *site.folder.glob("unpacked/*"), "-B", "configured", "-DDPM_BUILD_TESTS=OFF",
                        f"-DMPI_C_COMPILER={site.mpicc}"]).succeed(120)


@pytest.mark.full
def test_pip_builds_and_installs_from_a_git_url(site, environment):
    """With the preset's flags, so that ccache has most of it."""
    if not site.has_debians_mpi or not (ROOT / ".git").exists():
        pytest.skip("needs a clone, and the preset's own MPI")
    environment.pip("install", f"git+file://{ROOT}", seconds=850, CMAKE_ARGS=f"--preset {site.mpi_family}",
                    CMAKE_CXX_COMPILER_LAUNCHER="ccache", CCACHE_BASEDIR=str(site.folder), CCACHE_NOHASHDIR="1")
    assert environment.run_first_example() == SQUARES
