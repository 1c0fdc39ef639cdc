# lib/libdpm-core.so: all of libdpm but its loader, which opens this once it has seen that the program's MPI fits.
dpm_layer(api SHARED TARGET dpm_core USES dpm_dpm)
target_include_directories(dpm_core PRIVATE include)
if(DPM_STANDARD_ABI)
  # These stand in for parts of Open MPI's and MPICH's Fortran bindings. The standard ABI's library has none.
  file(GLOB bindings fortran/*.cpp)
  set_source_files_properties(${bindings} PROPERTIES HEADER_FILE_ONLY ON)
endif()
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

# MPICH's extensions. The MPIs that derive from it have versions of their own, so a version cannot tell who has them.
block()
  set(CMAKE_REQUIRED_LIBRARIES MPI::MPI_C)
  foreach(call Stream_send Threadcomm_init Request_is_complete)
    string(TOUPPER DPM_HAS_MPIX_${call} has_it)
    check_symbol_exists(MPIX_${call} mpi.h ${has_it})
    if(${has_it})
      set_property(SOURCE calls/refusals.cpp calls/completion.cpp APPEND PROPERTY COMPILE_DEFINITIONS ${has_it})
    endif()
  endforeach()
endblock()
