cmake_minimum_required(VERSION 3.25)
project(libdpm VERSION 0.1.0 LANGUAGES C CXX DESCRIPTION "Working dynamic process management for any MPI")

option(DPM_BUILD_TESTS "Build the tests, examples and benchmarks" ${PROJECT_IS_TOP_LEVEL})
option(DPM_WERROR "Treat compiler warnings as errors" OFF)
set(DPM_SANITIZE "" CACHE STRING "Sanitizers to build with, as -fsanitize takes them")

include(cmake/Toolchain.cmake)
include(cmake/Dependencies.cmake)
include(cmake/Layer.cmake)

add_subdirectory(rte)
add_subdirectory(group)
add_subdirectory(cli)
add_subdirectory(comm)
add_subdirectory(dpm)
add_subdirectory(api)

if(DPM_BUILD_TESTS)
  enable_testing()
  add_subdirectory(examples)
  add_subdirectory(benchmarks)
  add_subdirectory(tests)
endif()
