# Each file in programs/ is a plain MPI program, which the tests start with libdpm preloaded.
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
endforeach()

add_subdirectory(clients)

file(GENERATE OUTPUT ${PROJECT_BINARY_DIR}/host.json CONTENT "{
  \"host\": \"${DPM_HOST}\",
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
# Under --full, this suite builds libdpm twice more.
set_tests_properties(system.install PROPERTIES TIMEOUT 3600)
