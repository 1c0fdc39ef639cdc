# Real clients of the bootstrap protocols, without MPI.
find_library(DPM_PMI2_LIBRARY pmi2 REQUIRED)
add_executable(pmi2_client pmi2_client.c)
target_link_libraries(pmi2_client PRIVATE ${DPM_PMI2_LIBRARY})
add_executable(pmix_client pmix_client.c)
target_link_libraries(pmix_client PRIVATE PkgConfig::PMIX)
# dpm run loads the native MPI into it, which needs its own libpmix if it came with one.
list(GET MPI_C_LIBRARIES 0 mpi_library)
cmake_path(GET mpi_library PARENT_PATH mpi_folder)
target_link_options(pmix_client BEFORE PRIVATE LINKER:-rpath,${mpi_folder})

add_library(network_folder MODULE network_folder.c)
target_link_libraries(network_folder PRIVATE ${CMAKE_DL_LIBS})
set_target_properties(network_folder PROPERTIES LIBRARY_OUTPUT_DIRECTORY ${CMAKE_CURRENT_BINARY_DIR})

add_library(strict_libfabric MODULE strict_libfabric.c)
target_include_directories(strict_libfabric SYSTEM PRIVATE ${OFI_INCLUDE_DIRS})
target_compile_definitions(strict_libfabric PRIVATE REAL_LIBFABRIC="${OFI_LIBDIR}/libfabric.so.1")
target_link_libraries(strict_libfabric PRIVATE ${CMAKE_DL_LIBS})
set_target_properties(strict_libfabric PROPERTIES OUTPUT_NAME fabric SUFFIX .so.1 C_VISIBILITY_PRESET default
  LIBRARY_OUTPUT_DIRECTORY ${CMAKE_CURRENT_BINARY_DIR}/strict)
