# Real clients of the bootstrap protocols, without MPI.
find_library(DPM_PMI2_LIBRARY pmi2 REQUIRED)
add_executable(pmi2_client pmi2_client.c)
target_link_libraries(pmi2_client PRIVATE ${DPM_PMI2_LIBRARY})
add_executable(pmix_client pmix_client.c)
target_link_libraries(pmix_client PRIVATE PkgConfig::PMIX)
