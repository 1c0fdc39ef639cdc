# The installed tree has the build folder's shape, bin/dpm beside lib/libdpm.so, which is how each finds the other.
# Nothing in it names its own prefix, so it can be moved.

set_target_properties(dpm_api PROPERTIES VERSION ${PROJECT_VERSION} SOVERSION ${PROJECT_VERSION_MAJOR})
# A build folder's own run path would end in an empty entry, with which the loader searches the working folder.
set_target_properties(dpm_api dpm_core dpm_native dpm_cli PROPERTIES INSTALL_RPATH_USE_LINK_PATH ON BUILD_WITH_INSTALL_RPATH ON)

# libdpm must come before the MPI library, in whichever order a user lists the two, and must stay even if the program
# calls MPI only through another library. Link options come first on the command line.
set(dpm_link_first "LINKER:--push-state,--no-as-needed,$<TARGET_FILE:dpm::library>,--pop-state")

# For projects that add this one as a subdirectory.
add_library(dpm::library ALIAS dpm_api)
add_library(dpm_public INTERFACE)
add_library(dpm::dpm ALIAS dpm_public)
target_link_libraries(dpm_public INTERFACE dpm_api MPI::MPI_C)
target_link_options(dpm_public INTERFACE ${dpm_link_first})

set(templates ${CMAKE_CURRENT_LIST_DIR}/package)
set(generated ${PROJECT_BINARY_DIR}/package)

list(TRANSFORM MPI_C_INCLUDE_DIRS PREPEND -I OUTPUT_VARIABLE mpi_includes)
list(TRANSFORM MPI_C_COMPILE_DEFINITIONS PREPEND -D OUTPUT_VARIABLE mpi_definitions)
list(APPEND mpi_includes ${mpi_definitions})
list(JOIN mpi_includes " " mpi_includes)
list(JOIN MPI_C_LIBRARIES " " mpi_libraries)
# Else the loader would take the system's MPI for one under another prefix.
if(DPM_MPI_RUN_PATH)
  string(APPEND mpi_libraries " -Wl,-rpath,${DPM_MPI_RUN_PATH}")
endif()
set(pc_prefix "\${pcfiledir}/../..")
configure_file(${templates}/dpm.pc.in ${generated}/dpm.pc @ONLY)
configure_file(${templates}/dpmConfig.cmake.in ${generated}/dpmConfig.cmake @ONLY)
include(CMakePackageConfigHelpers)
write_basic_package_version_file(${generated}/dpmConfigVersion.cmake COMPATIBILITY SameMinorVersion)

install(TARGETS dpm_api dpm_core dpm_cli LIBRARY DESTINATION lib RUNTIME DESTINATION bin)
install(DIRECTORY ${PROJECT_BINARY_DIR}/libexec DESTINATION . USE_SOURCE_PERMISSIONS)
install(DIRECTORY api/include/ DESTINATION include)
install(FILES ${generated}/dpmConfig.cmake ${generated}/dpmConfigVersion.cmake DESTINATION lib/cmake/dpm)
install(FILES ${generated}/dpm.pc DESTINATION lib/pkgconfig)
install(FILES ${templates}/completion.bash DESTINATION share/bash-completion/completions RENAME dpm)
install(FILES docs/man/dpm.1 DESTINATION share/man/man1)
install(FILES docs/man/libdpm.7 DESTINATION share/man/man7)
install(DIRECTORY docs/ examples DESTINATION share/doc/libdpm PATTERN man EXCLUDE)

if(PROJECT_IS_TOP_LEVEL AND NOT DPM_STANDARD_ABI)
  # A Debian package holds that tree in a folder named after the native MPI, and links to it with that suffix.
  set(CPACK_GENERATOR DEB)
  set(CPACK_PACKAGE_NAME libdpm-${DPM_MPI_FAMILY})
  set(CPACK_PACKAGE_CONTACT "The libdpm project")
  set(CPACK_PACKAGING_INSTALL_PREFIX /usr/lib/dpm/${DPM_MPI_FAMILY})
  set(CPACK_STRIP_FILES ON)
  set(CPACK_DEBIAN_FILE_NAME DEB-DEFAULT)
  set(CPACK_DEBIAN_PACKAGE_SECTION libs)
  set(CPACK_DEBIAN_PACKAGE_DESCRIPTION
      "Spawn, connect, accept and published names for unchanged MPI programs.\nThis build is for ${DPM_MPI_FAMILY}.")
  set(CPACK_DEBIAN_PACKAGE_SHLIBDEPS ON)
  set(CPACK_DEBIAN_PACKAGE_DEPENDS lib${DPM_MPI_FAMILY}-dev)
  set(CPACK_DEBIAN_PACKAGE_CONTROL_EXTRA ${generated}/postinst ${generated}/prerm)
  set(CPACK_DEBIAN_PACKAGE_CONTROL_STRICT_PERMISSION ON)
  set(CPACK_PRE_BUILD_SCRIPTS ${generated}/debian_links.cmake)

  set(pc_prefix ${CPACK_PACKAGING_INSTALL_PREFIX})
  configure_file(${templates}/dpm.pc.in ${generated}/dpm-${DPM_MPI_FAMILY}.pc @ONLY)
  foreach(file postinst prerm debian_links.cmake)
    configure_file(${templates}/${file}.in ${generated}/${file} @ONLY)
  endforeach()
  include(CPack)
endif()
