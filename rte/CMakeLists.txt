dpm_layer(rte STATIC USES fmt::fmt Boost::headers cereal::cereal Threads::Threads ${CMAKE_DL_LIBS})
# Only the process manager's objects refer to these, so libdpm.so does not come to depend on them.
target_link_libraries(dpm_rte PRIVATE PkgConfig::PMIX PkgConfig::HWLOC)
target_link_libraries(dpm_rte PRIVATE nlohmann_json::nlohmann_json)
set_property(SOURCE launch/installation.cpp PROPERTY COMPILE_DEFINITIONS
  DPM_BUILT_FOR=${DPM_HOST} DPM_BUILT_MPIEXEC="${MPIEXEC_EXECUTABLE}" DPM_LIBRARY_NAME="libdpm.so")
# Tells the build for the other MPI which launcher starts this one's programs.
file(MAKE_DIRECTORY ${PROJECT_BINARY_DIR}/libexec/dpm)
file(CREATE_LINK ${MPIEXEC_EXECUTABLE} ${PROJECT_BINARY_DIR}/libexec/dpm/mpiexec SYMBOLIC)

# It uses OpenPMIx's internal headers, which name the public ones from the installation's prefix.
target_sources(dpm_rte PRIVATE bootstrap/pmix_clients.c)
set_property(SOURCE bootstrap/pmix_clients.c PROPERTY COMPILE_OPTIONS -idirafter ${PMIX_PREFIX})
