dpm_layer(cli PROGRAM USES dpm_rte CLI11::CLI11 nlohmann_json::nlohmann_json)
set_target_properties(dpm_cli PROPERTIES OUTPUT_NAME dpm RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/bin)
set_property(SOURCE main.cpp PROPERTY COMPILE_DEFINITIONS DPM_VERSION="${PROJECT_VERSION}")
# Reading a command line or printing a list is over in a moment, while optimizing their libraries takes a minute.
set_property(SOURCE main.cpp json.cpp PROPERTY COMPILE_OPTIONS -O0)
target_sources(dpm_cli PRIVATE ${PROJECT_SOURCE_DIR}/rte/workarounds/pmix_system_calls.cpp)
target_link_options(dpm_cli PRIVATE LINKER:--wrap=epoll_wait)

# What dpm doctor runs. It is a plain MPI program, and uses no layer.
add_executable(dpm_probe probe/probe.c)
target_link_libraries(dpm_probe PRIVATE MPI::MPI_C ${CMAKE_DL_LIBS})
set_target_properties(dpm_probe PROPERTIES OUTPUT_NAME probe RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/libexec/dpm)
add_dependencies(dpm_cli dpm_probe)

# The PMIx server must be of its clients' version for groups to work, so an MPI that brings its own libpmix lends it.
if(DPM_MPI_RUN_PATH AND EXISTS ${DPM_MPI_RUN_PATH}/libpmix.so.2)
  target_link_options(dpm_cli BEFORE PRIVATE LINKER:-rpath,${DPM_MPI_RUN_PATH})
endif()
