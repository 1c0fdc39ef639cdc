# lib/libdpm-core.so: all of libdpm but its loader, which opens this once it has seen that the program's MPI fits.
dpm_layer(api SHARED TARGET dpm_core USES dpm_dpm)
target_include_directories(dpm_core PRIVATE include)
target_compile_definitions(dpm_core PRIVATE OMPI_WANT_MPI_INTERFACE_WARNING=0)
target_link_options(dpm_core PRIVATE LINKER:--version-script=${CMAKE_CURRENT_SOURCE_DIR}/exports.map,-Bsymbolic-functions)
# See entry/allocation.cpp.
target_link_options(dpm_core PRIVATE LINKER:--wrap=_Znwm,--wrap=_Znam)
# The helper thread runs its code until the process ends.
target_link_options(dpm_core PRIVATE LINKER:-z,nodelete)
if(DPM_STATIC_LIBSTDCXX AND NOT DPM_SANITIZE)
  target_link_options(dpm_core PRIVATE -static-libstdc++)
endif()
set_target_properties(dpm_core PROPERTIES OUTPUT_NAME dpm-core LINK_DEPENDS ${CMAKE_CURRENT_SOURCE_DIR}/exports.map)
# An MPI that brings its own UCX lends it.
set_property(TARGET dpm_core APPEND PROPERTY INSTALL_RPATH ${DPM_MPI_RUN_PATH})
