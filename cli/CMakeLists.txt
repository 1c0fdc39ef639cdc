dpm_layer(cli PROGRAM USES dpm_rte CLI11::CLI11)
set_target_properties(dpm_cli PROPERTIES OUTPUT_NAME dpm RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/bin)
