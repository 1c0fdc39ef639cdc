# Each file is a libFuzzer target, which only the fuzz preset can link. Other presets know how to compile it, for
# clang-tidy.

# The parsers and what they call. Instrumenting their layers whole would take four times as long.
set(fuzzed
  rte/base/error rte/base/log rte/base/process_name rte/base/secret rte/base/settings rte/base/text rte/base/text_file
  rte/bootstrap/gmpi_protocol rte/bootstrap/mvapich_protocol rte/bootstrap/mvapich_rounds rte/bootstrap/pmi1
  rte/bootstrap/pmi2 rte/bootstrap/pmi_protocol rte/bootstrap/pmi_message rte/bootstrap/pmi_session
  rte/inspect/activity rte/inspect/reporter rte/keys/debugging_values rte/keys/key_table rte/keys/key_values
  rte/system/environment rte/installation/installation rte/client/manager_protocol rte/job/world_plan rte/names/name_record
  rte/net/attachment rte/net/channel rte/net/framing rte/net/listener rte/net/loop rte/net/socket rte/net/stream
  rte/hosts/hosts rte/job/layout rte/job/soft rte/hosts/this_host rte/remote/shim_protocol
  rte/manager/ledger_protocol rte/hosts/batch_formats rte/hosts/flux_resources rte/allocation/mpiexec_line
  rte/remote/agent_protocol
  group/group comm/connection/link_protocol dpm/port_name)
list(TRANSFORM fuzzed REPLACE ".+" "${PROJECT_SOURCE_DIR}/\\0.cpp")
add_library(fuzzed STATIC EXCLUDE_FROM_ALL ${fuzzed})
set_target_properties(fuzzed PROPERTIES EXPORT_COMPILE_COMMANDS OFF)
get_source_file_property(build_facts ${PROJECT_SOURCE_DIR}/rte/installation/installation.cpp
  TARGET_DIRECTORY dpm_rte COMPILE_DEFINITIONS)
target_compile_definitions(fuzzed PRIVATE ${build_facts})
target_include_directories(fuzzed PUBLIC .. $<TARGET_PROPERTY:dpm_dpm,INTERFACE_INCLUDE_DIRECTORIES>)
target_link_libraries(fuzzed PUBLIC fmt::fmt MPI::MPI_C nlohmann_json::nlohmann_json)

add_custom_target(fuzzers)
file(GLOB sources CONFIGURE_DEPENDS *.cpp)
foreach(source IN LISTS sources)
  cmake_path(GET source STEM name)
  add_executable(fuzz_${name} EXCLUDE_FROM_ALL ${source})
  set_target_properties(fuzz_${name} PROPERTIES OUTPUT_NAME ${name})
  target_link_libraries(fuzz_${name} PRIVATE fuzzed)
  target_link_options(fuzz_${name} PRIVATE -fsanitize=fuzzer)
  add_dependencies(fuzzers fuzz_${name})
endforeach()
