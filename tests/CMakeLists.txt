find_package(doctest REQUIRED)
find_program(DPM_PYTEST NAMES pytest-3 pytest REQUIRED)

# Tests are many and short, so compiling them costs more than running them.
add_compile_options($<$<COMPILE_LANGUAGE:CXX>:-O0>)

add_library(test_support STATIC support/doctest.cpp)
target_link_libraries(test_support PUBLIC doctest::doctest)
target_compile_definitions(test_support PUBLIC DOCTEST_CONFIG_SUPER_FAST_ASSERTS)
target_include_directories(test_support PUBLIC ${CMAKE_CURRENT_SOURCE_DIR})

# Keeps every test's traffic on loopback, and lets Open MPI run as root and on few cores.
file(STRINGS support/environment.txt test_environment REGEX "^[A-Z]")

# dpm_test(NAME COMMAND...) adds a test with that environment and a deadline.
function(dpm_test name)
  add_test(NAME ${name} COMMAND ${ARGN})
  set_tests_properties(${name} PROPERTIES TIMEOUT 300 ENVIRONMENT "${test_environment}")
endfunction()

# dpm_layer_suite(LAYER MAIN) builds the doctest cases in the folder of that name as one single-process test.
function(dpm_layer_suite layer main)
  file(GLOB_RECURSE sources CONFIGURE_DEPENDS ${layer}/*.cpp)
  add_executable(test_${layer} ${sources} ${main})
  dpm_compile_together(test_${layer} ${layer} ${sources})
  target_link_libraries(test_${layer} PRIVATE dpm_${layer} test_support)
  dpm_test(${layer} test_${layer})
endfunction()

dpm_layer_suite(rte support/main.cpp)
set_property(SOURCE rte/keys/spawn_keys.cpp rte/base/settings.cpp comm/coll/selection.cpp
  PROPERTY COMPILE_DEFINITIONS DPM_SOURCE_DIR="${PROJECT_SOURCE_DIR}")
dpm_layer_suite(group support/main.cpp)
dpm_layer_suite(comm support/mpi_main.cpp)
# Its fake network has the names of the real one.
set_property(SOURCE comm/connection/connection.cpp PROPERTY SKIP_UNITY_BUILD_INCLUSION ON)
add_subdirectory(differential)
dpm_layer_suite(dpm support/mpi_main.cpp)
dpm_test(simulation simulation 100 1000 20000)
add_subdirectory(system)
add_subdirectory(fuzz)
