set(MPI_CXX_SKIP_MPICXX ON)
find_package(MPI REQUIRED COMPONENTS C)
# Only the host's C interface is used, from C++ too.
set_property(TARGET MPI::MPI_C APPEND PROPERTY INTERFACE_COMPILE_DEFINITIONS OMPI_SKIP_MPICXX MPICH_SKIP_MPICXX)

# Given only a compiler such as mpicc.mpich, FindMPI takes the system's mpiexec, which may be another MPI's.
string(REGEX REPLACE "/mpicc([^/]*)$" "/mpiexec\\1" mpiexec_beside "${MPI_C_COMPILER}")
if(MPIEXEC_EXECUTABLE MATCHES "^/usr/bin/mpiexec$|NOTFOUND"
   AND mpiexec_beside MATCHES /mpiexec AND EXISTS "${mpiexec_beside}")
  set(MPIEXEC_EXECUTABLE ${mpiexec_beside})
endif()

include(CheckSymbolExists)
block(PROPAGATE DPM_HOST)
  set(CMAKE_REQUIRED_INCLUDES ${MPI_C_INCLUDE_DIRS})
  check_symbol_exists(OPEN_MPI mpi.h DPM_HOST_IS_OPEN_MPI)
  if(DPM_HOST_IS_OPEN_MPI)
    set(DPM_HOST openmpi)
  else()
    set(DPM_HOST mpich)
  endif()
endblock()

if(DPM_HOST STREQUAL mpich AND CMAKE_C_COMPILER_ID STREQUAL GNU)
  # GCC takes MPICH's MPI_STATUSES_IGNORE, which is the address 1, for an array without room.
  set_property(TARGET MPI::MPI_C APPEND PROPERTY INTERFACE_COMPILE_OPTIONS $<$<COMPILE_LANGUAGE:C>:-Wno-stringop-overflow>)
endif()

find_package(Threads REQUIRED)
find_package(Boost 1.74 REQUIRED)
find_package(fmt REQUIRED)
find_package(cereal REQUIRED)
find_package(CLI11 REQUIRED)
find_package(nlohmann_json REQUIRED)
find_package(PkgConfig REQUIRED)
pkg_check_modules(UCX REQUIRED IMPORTED_TARGET ucx)
pkg_check_modules(PMIX REQUIRED IMPORTED_TARGET pmix)
pkg_check_modules(HWLOC REQUIRED IMPORTED_TARGET hwloc)
