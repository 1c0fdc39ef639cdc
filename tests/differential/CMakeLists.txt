# A plain MPI program, which tests/system/test_differential.py starts with libdpm preloaded.
file(GLOB steps CONFIGURE_DEPENDS steps/*.cpp)
add_executable(differential main.cpp trial.cpp yield.c ${steps})
dpm_compile_together(differential steps main.cpp trial.cpp ${steps})
target_include_directories(differential PRIVATE ..)
target_link_libraries(differential PRIVATE MPI::MPI_C)

add_library(differential_fault MODULE fault.c)
target_link_libraries(differential_fault PRIVATE MPI::MPI_C)

set(programs ${PROJECT_BINARY_DIR}/tests/system/programs)
set_target_properties(differential differential_fault PROPERTIES
  RUNTIME_OUTPUT_DIRECTORY ${programs} LIBRARY_OUTPUT_DIRECTORY ${programs})
