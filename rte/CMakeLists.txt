dpm_layer(rte STATIC USES fmt::fmt Boost::headers cereal::cereal Threads::Threads ${CMAKE_DL_LIBS} rt)
# Only the process manager's objects refer to these, so libdpm.so does not come to depend on them.
target_link_libraries(dpm_rte PRIVATE PkgConfig::PMIX PkgConfig::HWLOC)
target_link_libraries(dpm_rte PRIVATE nlohmann_json::nlohmann_json)
set_property(SOURCE launch/installation.cpp PROPERTY COMPILE_DEFINITIONS
  DPM_BUILT_FOR=${DPM_HOST} DPM_BUILD_NAME="${DPM_BUILD_NAME}")
# Text, which a package manager can rewrite when it moves the MPI, and which the other builds can read.
file(CONFIGURE OUTPUT ${PROJECT_BINARY_DIR}/libexec/dpm/native-mpi
  CONTENT "library=${DPM_MPI_LIBRARY}\nmpiexec=${MPIEXEC_EXECUTABLE}\nfamily=${DPM_HOST}\n")

# It uses OpenPMIx's internal headers, which name the public ones from the installation's prefix.
target_sources(dpm_rte PRIVATE bootstrap/pmix_clients.c)
set_property(SOURCE bootstrap/pmix_clients.c PROPERTY COMPILE_OPTIONS -idirafter ${PMIX_PREFIX})
