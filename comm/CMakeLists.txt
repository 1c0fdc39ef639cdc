dpm_layer(comm STATIC USES dpm_group dpm_mpi PkgConfig::UCX)
# Only libfabric's headers: it is loaded where it is wanted.
target_include_directories(dpm_comm SYSTEM PRIVATE ${OFI_INCLUDE_DIRS})
# Lets the reductions' loops be vectorised although a result may be one of the operands. It links no OpenMP runtime.
set_source_files_properties(data/operator.cpp PROPERTIES COMPILE_OPTIONS -fopenmp-simd)

# A message passes through a dozen small functions of these files. Compiled as one, they are inlined into each other.
# Their rare branches are functions marked noinline, which spares the usual path their stack frames.
dpm_compile_together(dpm_comm messages engine/context.cpp engine/progress_engine.cpp engine/message.cpp
  engine/operation.cpp connection/connection_packets.cpp connection/peer.cpp)
