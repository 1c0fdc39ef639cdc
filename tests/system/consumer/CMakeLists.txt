# A user's project, which builds SOURCE against an installed libdpm, or against a clone of REPOSITORY.
cmake_minimum_required(VERSION 3.25)
project(consumer LANGUAGES C)

if(REPOSITORY)
  include(FetchContent)
  FetchContent_Declare(dpm GIT_REPOSITORY ${REPOSITORY} GIT_TAG ${COMMIT})
  FetchContent_MakeAvailable(dpm)
else()
  find_package(dpm 0.1 REQUIRED)
endif()
find_package(MPI REQUIRED)

add_executable(demo ${SOURCE})
# In this order, a plain link would give the program the native MPI's own calls.
target_link_libraries(demo PRIVATE MPI::MPI_C dpm::dpm m)
