dpm_layer(api SHARED USES dpm_dpm)
target_include_directories(dpm_api PUBLIC $<BUILD_INTERFACE:${CMAKE_CURRENT_SOURCE_DIR}/include>)
target_compile_definitions(dpm_api PRIVATE OMPI_WANT_MPI_INTERFACE_WARNING=0)
target_link_options(dpm_api PRIVATE LINKER:--version-script=${CMAKE_CURRENT_SOURCE_DIR}/exports.map)
# See entry/allocation.cpp.
target_link_options(dpm_api PRIVATE LINKER:--wrap=_Znwm,--wrap=_Znam)
# The helper thread runs its code until the process ends.
target_link_options(dpm_api PRIVATE LINKER:-z,nodelete)
set_target_properties(dpm_api PROPERTIES OUTPUT_NAME dpm LINK_DEPENDS ${CMAKE_CURRENT_SOURCE_DIR}/exports.map)
add_dependencies(dpm_api dpm_cli)
