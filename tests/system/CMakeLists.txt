# Each file in programs/ is a plain MPI program, which the tests start with libdpm preloaded.
add_custom_target(test_programs)
add_dependencies(test_programs simulation)
file(GLOB programs CONFIGURE_DEPENDS programs/*.c programs/*.cpp)
foreach(source IN LISTS programs)
  cmake_path(GET source STEM name)
  add_executable(program_${name} ${source})
  set_target_properties(program_${name} PROPERTIES OUTPUT_NAME ${name} RUNTIME_OUTPUT_DIRECTORY programs)
  # Only one that uses the extensions is linked with libdpm.
  file(STRINGS ${source} extensions REGEX "^#include <dpm")
  if(extensions)
    target_link_libraries(program_${name} PRIVATE dpm_api)
  endif()
  target_link_libraries(program_${name} PRIVATE MPI::MPI_C Threads::Threads)
  add_dependencies(test_programs program_${name})
endforeach()

add_subdirectory(clients)

file(GENERATE OUTPUT ${PROJECT_BINARY_DIR}/native_mpi.json CONTENT "{
  \"family\": \"${DPM_MPI_FAMILY}\",
  \"mpiexec\": \"${MPIEXEC_EXECUTABLE}\",
  \"mpicc\": \"${MPI_C_COMPILER}\",
  \"sanitize\": \"${DPM_SANITIZE}\"
}
")

file(GLOB suites CONFIGURE_DEPENDS test_*.py)
foreach(suite IN LISTS suites)
  cmake_path(GET suite STEM name)
  string(REPLACE test_ system. name ${name})
  dpm_test(${name} ${DPM_PYTEST} -q -ra ${suite} --build ${PROJECT_BINARY_DIR})
  set_tests_properties(${name} PROPERTIES TIMEOUT 900)
endforeach()
# The suites above use shared memory on one host, and TCP between hosts. These run again over each other transport,
# without their slow cases. Most do so only under --full.
foreach(transport socket ucx ofi)
  foreach(suite connections messages soak collectives differential dynamic failures files windows)
    set(name system.${suite}.${transport})
    dpm_test(${name} ${CMAKE_COMMAND} -E env DPM_TRANSPORT=${transport}
      ${DPM_PYTEST} -q -ra -m "not full" ${CMAKE_CURRENT_SOURCE_DIR}/test_${suite}.py --build ${PROJECT_BINARY_DIR})
    # Debian's libfabric takes each process 0.2 s to load.
    if(transport STREQUAL ofi OR NOT suite MATCHES "connections|messages")
      set_tests_properties(${name} PROPERTIES LABELS full TIMEOUT 900)
    endif()
  endforeach()
endforeach()
# These run again with dpm run --resilient in place of mpiexec, without their slow cases. The rest do not use mpiexec,
# or test it. A sanitizer's runtime must be preloaded ahead of libdpm, which dpm run does not do.
if(NOT DPM_SANITIZE)
  foreach(suite messages calls child_failures clients collectives connections differential dynamic extensions failures
      files fortran keys soak standby transports two_mpis verdicts windows)
    set(name system.${suite}.resilient)
    dpm_test(${name} ${DPM_PYTEST} -q -ra -m "not full" ${CMAKE_CURRENT_SOURCE_DIR}/test_${suite}.py --resilient
      --build ${PROJECT_BINARY_DIR})
    if(NOT suite STREQUAL messages)
      set_tests_properties(${name} PROPERTIES LABELS full TIMEOUT 900)
    endif()
  endforeach()
endif()
# Under --full, this suite builds libdpm twice more.
set_tests_properties(system.install PROPERTIES TIMEOUT 3600)
