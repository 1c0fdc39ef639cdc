dpm_layer(cli PROGRAM USES dpm_rte CLI11::CLI11)
set_target_properties(dpm_cli PROPERTIES OUTPUT_NAME dpm RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/bin)
set_property(SOURCE main.cpp PROPERTY COMPILE_DEFINITIONS DPM_VERSION="${PROJECT_VERSION}")
# Reading a command line is over in a moment, while optimizing CLI11 takes half a minute.
set_property(SOURCE main.cpp PROPERTY COMPILE_OPTIONS -O0)
