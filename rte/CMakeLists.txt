dpm_layer(rte STATIC USES fmt::fmt Boost::headers cereal::cereal Threads::Threads ${CMAKE_DL_LIBS} rt
  EXCEPT workarounds/pmix_system_calls.cpp)
# Only the process manager's objects refer to these, so libdpm.so does not come to depend on them.
target_link_libraries(dpm_rte PRIVATE PkgConfig::PMIX PkgConfig::HWLOC)
dpm_compile_together(dpm_rte with_hwloc placement/ledger.cpp placement/topology.cpp)
target_link_libraries(dpm_rte PRIVATE nlohmann_json::nlohmann_json)
# These clash with a neighbour: the kernel's TCP header with the C library's, and PMI-2's commands with PMI-1's.
set_property(SOURCE net/silence.cpp bootstrap/pmi2.cpp PROPERTY SKIP_UNITY_BUILD_INCLUSION ON)
set_property(SOURCE installation/installation.cpp PROPERTY COMPILE_DEFINITIONS
  DPM_BUILT_FOR=${DPM_MPI_FAMILY} DPM_BUILD_NAME="${DPM_BUILD_NAME}")
# Text, which a package manager can rewrite when it moves the MPI, and which the other builds can read.
file(CONFIGURE OUTPUT ${PROJECT_BINARY_DIR}/libexec/dpm/native-mpi
  CONTENT "library=${DPM_MPI_LIBRARY}\nmpiexec=${MPIEXEC_EXECUTABLE}\nfamily=${DPM_MPI_FAMILY}\n")

# It uses OpenPMIx's internal headers, which name the public ones from the installation's prefix.
target_sources(dpm_rte PRIVATE workarounds/pmix_clients.c)
set_property(SOURCE workarounds/pmix_clients.c PROPERTY COMPILE_OPTIONS -idirafter ${PMIX_PREFIX})
