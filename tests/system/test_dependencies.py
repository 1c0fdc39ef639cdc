"""The least versions: configuring checks them, and the manual and the recipes give the same ones."""
import re
import runpy
import sys
from unittest import mock

import pytest

from harness import ROOT

# As CMake, the manual, conda and Spack name each.
NAMES = [
    ("Boost", "Boost", "libboost-headers", "boost"),
    ("fmt", "{fmt}", "fmt", "fmt"),
    ("cereal", "cereal", "cereal", "cereal"),
    ("CLI11", "CLI11", "cli11", "cli11"),
    ("nlohmann_json", "nlohmann/json", "nlohmann_json", "nlohmann-json"),
    ("ucx", "UCX", "ucx", "ucx"),
    ("libfabric", "libfabric", "libfabric", "libfabric"),
    ("pmix", "OpenPMIx", "libpmix", "pmix"),
    ("hwloc", "hwloc", "libhwloc", "hwloc"),
]


def spack_s_dependencies():
    """Runs the recipe with a mock in place of Spack."""
    spack = mock.Mock(CMakePackage=object)
    with mock.patch.dict(sys.modules, {"spack.package": spack, "spack_repo.builtin.build_systems.cmake": spack}):
        recipe = runpy.run_path(str(ROOT / "packaging/spack/spack_repo/libdpm/packages/libdpm/package.py"))
    assert recipe["Libdpm"].git == ROOT.as_uri()
    return [call.args[0] for call in spack.depends_on.call_args_list]


def test_the_manual_and_the_recipes_give_the_versions_that_cmake_checks():
    cmake = (ROOT / "cmake/Dependencies.cmake").read_text()
    least = dict(re.findall(r"find_package\((?!MPI)(\w+) ([\d.]+)", cmake) + re.findall(r"(\w+)>=([\d.]+)\)", cmake))
    assert set(least) == {names[0] for names in NAMES}
    manual, conda = (ROOT / "docs/install.md").read_text(), (ROOT / "packaging/conda/recipe.yaml").read_text()
    spack = spack_s_dependencies()
    for in_cmake, in_manual, in_conda, in_spack in NAMES:
        assert f"| {in_manual} | {least[in_cmake]} |" in manual
        assert re.search(f"- {in_conda} (>=)?{least[in_cmake]}", conda), in_conda
        assert f"{in_spack}@{least[in_cmake]}:" in spack
    version = re.search(r"project\(libdpm VERSION (\S+)", (ROOT / "CMakeLists.txt").read_text())[1]
    assert f"  version: {version}\n" in conda


def configure(site, *options, **settings):
    job = site.start_command(["cmake", "-S", ROOT, "-B", "build", "-GNinja", "-DDPM_BUILD_TESTS=OFF",
                              f"-DMPI_C_COMPILER={site.mpicc}", *options],
                             env={"OMPI_CC": "cc", "MPICH_CC": "cc", **settings})
    assert job.wait(300) != 0
    return " ".join(job.output.split())


@pytest.mark.full
def test_configuring_refuses_an_old_library(site):
    (site.folder / "pmix.pc").write_text("Name: pmix\nDescription: old\nVersion: 3.2.3\n")
    assert "pmix>=4.2" in configure(site, PKG_CONFIG_PATH=str(site.folder))


@pytest.mark.full
def test_configuring_refuses_an_mpi_without_the_abi_that_is_asked_for(site):
    if site.mpicc.endswith("_abi"):
        pytest.skip("this MPI has it")
    assert "libdpm needs Open MPI 4.1, MPICH 4.0" in configure(site, "-DDPM_STANDARD_ABI=ON")
