# Plain MPI programs. run.py compiles them again for each MPI that it compares.
add_custom_target(benchmarks DEPENDS dpm_api)
file(GLOB sources CONFIGURE_DEPENDS *.c)
foreach(source IN LISTS sources)
  cmake_path(GET source STEM name)
  add_executable(benchmark_${name} ${source})
  set_target_properties(benchmark_${name} PROPERTIES OUTPUT_NAME ${name})
  if(name STREQUAL recovery)
    target_link_libraries(benchmark_${name} PRIVATE dpm_api)
  endif()
  target_link_libraries(benchmark_${name} PRIVATE MPI::MPI_C)
endforeach()

add_executable(simulation simulation/cluster.cpp simulation/collectives.cpp simulation/main.cpp simulation/model.cpp
  simulation/recovery.cpp simulation/world_of_jobs.cpp)
target_include_directories(simulation PRIVATE ${PROJECT_SOURCE_DIR}/tests)
set_target_properties(simulation PROPERTIES OUTPUT_NAME simulate)
target_link_libraries(simulation PRIVATE dpm_dpm)
add_dependencies(benchmarks simulation)
