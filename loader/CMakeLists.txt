# lib/libdpm.so, which programs link or preload. It exports what the core does, and needs nothing but the C library.
enable_language(ASM)
set(CMAKE_C_VISIBILITY_PRESET hidden)
set(libexec ${PROJECT_BINARY_DIR}/libexec/dpm)

add_custom_command(OUTPUT entries.inc known_calls.c
  COMMAND ${CMAKE_COMMAND} -DNM=${CMAKE_NM} -DCORE=$<TARGET_FILE:dpm_core> -DNATIVE=${DPM_MPI_LIBRARY}
    -DFOLDER=${CMAKE_CURRENT_BINARY_DIR} -DSTRICT=${DPM_WERROR} -P ${CMAKE_CURRENT_SOURCE_DIR}/list_symbols.cmake
  DEPENDS dpm_core list_symbols.cmake VERBATIM)
set_property(SOURCE entries.S PROPERTY OBJECT_DEPENDS ${CMAKE_CURRENT_BINARY_DIR}/entries.inc)

add_library(dpm_fit STATIC libraries.c native.c known_calls.c entries.inc)
target_compile_definitions(dpm_fit PUBLIC _GNU_SOURCE PRIVATE $<$<BOOL:${DPM_STANDARD_ABI}>:DPM_STANDARD_ABI>)
target_include_directories(dpm_fit PUBLIC $<TARGET_PROPERTY:MPI::MPI_C,INTERFACE_INCLUDE_DIRECTORIES>)
target_compile_definitions(dpm_fit PUBLIC $<TARGET_PROPERTY:MPI::MPI_C,INTERFACE_COMPILE_DEFINITIONS>)
target_link_libraries(dpm_fit PUBLIC ${CMAKE_DL_LIBS})

add_library(dpm_api SHARED bind.c entries.S)
target_compile_definitions(dpm_api PRIVATE DPM_CORE="$<TARGET_FILE_NAME:dpm_core>")
target_include_directories(dpm_api
  PRIVATE ${CMAKE_CURRENT_BINARY_DIR} ${PROJECT_BINARY_DIR}/layers/api
  PUBLIC $<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}/api/include>)
target_link_libraries(dpm_api PRIVATE dpm_fit Threads::Threads)
# Its slots lead into the core, which is never unloaded.
target_link_options(dpm_api PRIVATE LINKER:-z,nodelete,-Bsymbolic-functions)
set_target_properties(dpm_api PROPERTIES OUTPUT_NAME dpm)

add_executable(dpm_fits fits.c)
target_link_libraries(dpm_fits PRIVATE dpm_fit)
set_target_properties(dpm_fits PROPERTIES OUTPUT_NAME fits RUNTIME_OUTPUT_DIRECTORY ${libexec})

# An empty library that links the native MPI. Loading it finds that MPI as a program's own link would.
file(CONFIGURE OUTPUT empty.c CONTENT "typedef int nothing;\n")
add_library(dpm_native MODULE ${CMAKE_CURRENT_BINARY_DIR}/empty.c)
target_link_libraries(dpm_native PRIVATE MPI::MPI_C)
target_link_options(dpm_native PRIVATE LINKER:--no-as-needed)
set_target_properties(dpm_native PROPERTIES PREFIX "" OUTPUT_NAME native LIBRARY_OUTPUT_DIRECTORY ${libexec})
set_property(TARGET dpm_native APPEND PROPERTY INSTALL_RPATH ${DPM_MPI_RUN_PATH})

add_dependencies(dpm_api dpm_cli dpm_fits dpm_native)
