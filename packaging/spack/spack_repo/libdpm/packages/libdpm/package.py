from pathlib import Path
from typing import List

from spack_repo.builtin.build_systems.cmake import CMakePackage

from spack.package import conflicts, depends_on, requires, variant, version, which


class Libdpm(CMakePackage):  # type: ignore[misc]
    """Working dynamic process management for any MPI: spawn, ports, connect and accept, and published names."""

    # The checkout that holds this recipe.
    git = Path(__file__).resolve().parents[6].as_uri()

    version("main", branch="main")

    variant("standard_abi", default=False, description="Build for the standard ABI of MPI 5, with mpicc_abi")

    depends_on("c", type="build")
    depends_on("cxx", type="build")
    depends_on("cmake@3.25:", type="build")
    depends_on("pkgconfig", type="build")

    depends_on("mpi@3.1:")
    depends_on("hwloc@2.9:")
    depends_on("pmix@4.2:")
    depends_on("ucx@1.13:")
    depends_on("libfabric@1.15:")
    depends_on("fmt@9.1:")
    depends_on("boost@1.74:", type="build")
    depends_on("cereal@1.3.2:", type="build")
    depends_on("cli11@2.1:")
    depends_on("nlohmann-json@3.11:", type="build")

    requires("platform=linux")
    requires("target=x86_64:", "target=aarch64:", policy="one_of")
    conflicts("%gcc@:11")
    conflicts("%clang@:13")
    conflicts("^[virtuals=mpi] openmpi@:4.0")
    conflicts("^[virtuals=mpi] mpich@:3")

    def cmake_args(self) -> List[str]:
        mpicc = self.spec["mpi"].mpicc
        return [
            self.define("DPM_BUILD_TESTS", False),
            self.define_from_variant("DPM_STANDARD_ABI", "standard_abi"),
            self.define("MPI_C_COMPILER", f"{mpicc}_abi" if self.spec.satisfies("+standard_abi") else mpicc),
        ]

    def test_doctor(self) -> None:
        """start a job that spawns"""
        which(self.prefix.bin.dpm, required=True)("doctor")
