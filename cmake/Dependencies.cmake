# docs/install.md lists the least versions.

set(MPI_CXX_SKIP_MPICXX ON)
if(DPM_STANDARD_ABI)
  find_program(MPI_C_COMPILER mpicc_abi HINTS ${MPI_HOME} ENV MPI_HOME PATH_SUFFIXES bin REQUIRED)
endif()
find_package(MPI 3.1 REQUIRED COMPONENTS C)
# Only the native MPI's C interface is used, from C++ too.
set_property(TARGET MPI::MPI_C APPEND PROPERTY INTERFACE_COMPILE_DEFINITIONS OMPI_SKIP_MPICXX MPICH_SKIP_MPICXX)

# Given only a compiler such as mpicc.mpich, FindMPI takes the system's mpiexec, which may be another MPI's.
string(REGEX REPLACE "/mpicc(_abi)?([^/]*)$" "/mpiexec\\2" mpiexec_beside "${MPI_C_COMPILER}")
if(MPIEXEC_EXECUTABLE MATCHES "^/usr/bin/mpiexec$|NOTFOUND"
   AND mpiexec_beside MATCHES /mpiexec AND EXISTS "${mpiexec_beside}")
  set(MPIEXEC_EXECUTABLE ${mpiexec_beside})
endif()

include(CheckCSourceCompiles)
include(CheckSymbolExists)
block(PROPAGATE DPM_MPI_FAMILY)
  set(CMAKE_REQUIRED_INCLUDES ${MPI_C_INCLUDE_DIRS})
  list(TRANSFORM MPI_C_COMPILE_DEFINITIONS PREPEND -D OUTPUT_VARIABLE CMAKE_REQUIRED_DEFINITIONS)
  check_symbol_exists(OPEN_MPI mpi.h DPM_MPI_IS_OPEN_MPI)
  if(DPM_MPI_IS_OPEN_MPI)
    set(DPM_MPI_FAMILY openmpi)
  else()
    set(DPM_MPI_FAMILY mpich)
  endif()

  if(DPM_STANDARD_ABI)
    set(wanted "MPI_ABI_VERSION == 1")
  else()
    set(wanted "OMPI_MAJOR_VERSION * 100 + OMPI_MINOR_VERSION >= 401 || MPICH_NUMVERSION >= 40000000 \
|| I_MPI_NUMVERSION >= 20211300000")
  endif()
  check_c_source_compiles("#include <mpi.h>\n#if ${wanted}\nint main(void) { return 0; }\n#endif" DPM_MPI_IS_SUPPORTED)
  if(NOT DPM_MPI_IS_SUPPORTED)
    unset(DPM_MPI_IS_SUPPORTED CACHE)
    message(FATAL_ERROR "libdpm needs Open MPI 4.1, MPICH 4.0 or an MPI that derives from one of those, or else the "
      "standard ABI with -DDPM_STANDARD_ABI=ON. The MPI in ${MPI_C_INCLUDE_DIRS} is none of these.")
  endif()

  check_c_source_compiles("#include <features.h>\n#if __GLIBC_PREREQ(2, 28)\nint main(void) { return 0; }\n#endif"
    DPM_LIBC_IS_SUPPORTED)
  if(NOT DPM_LIBC_IS_SUPPORTED)
    unset(DPM_LIBC_IS_SUPPORTED CACHE)
    message(FATAL_ERROR "libdpm needs glibc 2.28 or later.")
  endif()
endblock()

# DPM_MPI_FAMILY is the family of the MPI's launcher. The build is named after its ABI.
set(DPM_BUILD_NAME ${DPM_MPI_FAMILY})
if(DPM_STANDARD_ABI)
  set(DPM_BUILD_NAME mpi-abi)
endif()

# The MPI's C library, and its folder unless the dynamic linker looks there anyway.
set(DPM_MPI_LIBRARY ${MPI_C_LIBRARIES})
list(FILTER DPM_MPI_LIBRARY INCLUDE REGEX "/libmpi[^/]*\\.so[^/]*$")
list(FILTER DPM_MPI_LIBRARY EXCLUDE REGEX "(fort|cxx)[^/]*$")
if(NOT DPM_MPI_LIBRARY)
  message(FATAL_ERROR "libdpm needs the MPI as a shared library, but found \"${MPI_C_LIBRARIES}\". "
    "Name its compiler with -DMPI_C_COMPILER, and leave the C compiler a plain one.")
endif()
list(GET DPM_MPI_LIBRARY 0 DPM_MPI_LIBRARY)
cmake_path(GET DPM_MPI_LIBRARY PARENT_PATH DPM_MPI_RUN_PATH)
if(DPM_MPI_RUN_PATH IN_LIST CMAKE_C_IMPLICIT_LINK_DIRECTORIES)
  set(DPM_MPI_RUN_PATH "")
endif()

# mpi.h, and its library only in programs: the core serves whichever MPI the process has loaded.
add_library(dpm_mpi INTERFACE)
foreach(property INCLUDE_DIRECTORIES COMPILE_DEFINITIONS COMPILE_OPTIONS)
  set_property(TARGET dpm_mpi PROPERTY INTERFACE_${property} $<TARGET_PROPERTY:MPI::MPI_C,INTERFACE_${property}>)
endforeach()
set_property(TARGET dpm_mpi PROPERTY INTERFACE_SYSTEM_INCLUDE_DIRECTORIES ${MPI_C_INCLUDE_DIRS})
target_link_libraries(dpm_mpi INTERFACE $<$<STREQUAL:$<TARGET_PROPERTY:TYPE>,EXECUTABLE>:MPI::MPI_C>)

if(DPM_MPI_FAMILY STREQUAL mpich AND CMAKE_C_COMPILER_ID STREQUAL GNU)
  # GCC takes MPICH's MPI_STATUSES_IGNORE, which is the address 1, for an array without room.
  set_property(TARGET MPI::MPI_C APPEND PROPERTY INTERFACE_COMPILE_OPTIONS $<$<COMPILE_LANGUAGE:C>:-Wno-stringop-overflow>)
endif()

find_package(Threads REQUIRED)
find_package(Boost 1.74 REQUIRED)
find_package(fmt 9.1 REQUIRED)
if(fmt_VERSION VERSION_GREATER_EQUAL 12)
  # Its fmt/core.h no longer has fmt::format without this. In older versions fmt/format.h is much slower to compile.
  set_property(TARGET fmt::fmt APPEND PROPERTY INTERFACE_COMPILE_DEFINITIONS FMT_DEPRECATED_HEAVY_CORE)
  if(DPM_WERROR)
    # It deprecates the only way that version 9 has to pass a checked format string on.
    set_property(TARGET fmt::fmt APPEND PROPERTY INTERFACE_COMPILE_OPTIONS -Wno-deprecated-declarations)
  endif()
endif()
find_package(cereal 1.3.2 REQUIRED)
find_package(CLI11 2.1 REQUIRED)
find_package(nlohmann_json 3.11 REQUIRED)
find_package(PkgConfig REQUIRED)
pkg_check_modules(UCX REQUIRED IMPORTED_TARGET ucx>=1.13)
pkg_check_modules(OFI REQUIRED libfabric>=1.15)
pkg_check_modules(PMIX REQUIRED IMPORTED_TARGET pmix>=4.2)
pkg_check_modules(HWLOC REQUIRED IMPORTED_TARGET hwloc>=2.9)
