# dpm_compile_together(TARGET BATCH SOURCE...) compiles those sources as one, unless CMAKE_UNITY_BUILD is OFF. Most of a
# small file's time goes into the headers that its neighbours include too. A source with options of its own stays apart.
function(dpm_compile_together target batch)
  if(NOT DEFINED CMAKE_UNITY_BUILD OR CMAKE_UNITY_BUILD)
    set_target_properties(${target} PROPERTIES UNITY_BUILD ON UNITY_BUILD_MODE GROUP)
    set_source_files_properties(${ARGN} PROPERTIES UNITY_GROUP ${batch})
    # GCC takes each of the sources for a header.
    target_compile_options(${target} PRIVATE $<$<COMPILE_LANG_AND_ID:CXX,GNU>:-Wno-subobject-linkage>)
  endif()
endfunction()

# dpm_layer(NAME KIND [TARGET target] [USES library...] [EXCEPT source...]) builds the current folder, as dpm_NAME by
# default. The sources of each subfolder are compiled together.
#
# The source root is on no include path. Each layer exports a folder that holds only a link to itself, so an
# include of a layer that it does not use fails to compile.
function(dpm_layer name kind)
  cmake_parse_arguments(PARSE_ARGV 2 layer "" TARGET "USES;EXCEPT")
  if(NOT layer_TARGET)
    set(layer_TARGET dpm_${name})
  endif()
  set(view ${PROJECT_BINARY_DIR}/layers/${name})
  file(MAKE_DIRECTORY ${view})
  file(CREATE_LINK ${CMAKE_CURRENT_SOURCE_DIR} ${view}/${name} SYMBOLIC)
  file(GLOB_RECURSE sources RELATIVE ${CMAKE_CURRENT_SOURCE_DIR} CONFIGURE_DEPENDS *.cpp)
  list(REMOVE_ITEM sources ${layer_EXCEPT} "")
  if(kind STREQUAL PROGRAM)
    add_executable(${layer_TARGET} ${sources})
  else()
    add_library(${layer_TARGET} ${kind} ${sources})
  endif()
  foreach(source IN LISTS sources)
    cmake_path(GET source PARENT_PATH folder)
    dpm_compile_together(${layer_TARGET} ${name}_${folder} ${source})
  endforeach()
  target_include_directories(${layer_TARGET} PUBLIC $<BUILD_INTERFACE:${view}>)
  if(kind STREQUAL STATIC)
    target_link_libraries(${layer_TARGET} PUBLIC ${layer_USES})
  else()
    target_link_libraries(${layer_TARGET} PRIVATE ${layer_USES})
  endif()
endfunction()
