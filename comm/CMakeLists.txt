dpm_layer(comm STATIC USES dpm_group dpm_mpi PkgConfig::UCX)
# Only libfabric's headers: it is loaded where it is wanted.
target_include_directories(dpm_comm SYSTEM PRIVATE ${OFI_INCLUDE_DIRS})
# Lets the reductions' loops be vectorised although a result may be one of the operands. It links no OpenMP runtime.
set_source_files_properties(data/operator.cpp PROPERTIES COMPILE_OPTIONS -fopenmp-simd)

# A message passes through a dozen small functions of these files. Compiled as one, they are inlined into each other.
# Their rare branches are functions marked noinline, which spares the usual path their stack frames.
set_target_properties(dpm_comm PROPERTIES UNITY_BUILD ON UNITY_BUILD_MODE GROUP)
set_source_files_properties(engine/context.cpp engine/engine.cpp engine/message.cpp engine/operation.cpp
  connection/connection_packets.cpp connection/peer.cpp PROPERTIES UNITY_GROUP messages)
# So it is with the planning of a small collective.
file(GLOB planning coll/*.cpp)
set_source_files_properties(${planning} PROPERTIES UNITY_GROUP planning)
