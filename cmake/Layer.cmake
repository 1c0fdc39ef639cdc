# dpm_layer(NAME KIND [USES library...]) builds the current folder as the target dpm_NAME.
#
# The source root is on no include path. Each layer exports a folder that holds only a link to itself, so an
# include of a layer that it does not use fails to compile.
function(dpm_layer name kind)
  cmake_parse_arguments(PARSE_ARGV 2 layer "" "" USES)
  set(view ${PROJECT_BINARY_DIR}/layers/${name})
  file(MAKE_DIRECTORY ${view})
  file(CREATE_LINK ${CMAKE_CURRENT_SOURCE_DIR} ${view}/${name} SYMBOLIC)
  file(GLOB_RECURSE sources CONFIGURE_DEPENDS *.cpp)
  if(kind STREQUAL PROGRAM)
    add_executable(dpm_${name} ${sources})
  else()
    add_library(dpm_${name} ${kind} ${sources})
  endif()
  target_include_directories(dpm_${name} PUBLIC $<BUILD_INTERFACE:${view}>)
  if(kind STREQUAL STATIC)
    target_link_libraries(dpm_${name} PUBLIC ${layer_USES})
  else()
    target_link_libraries(dpm_${name} PRIVATE ${layer_USES})
  endif()
endfunction()
