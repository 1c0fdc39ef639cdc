dpm_layer(comm STATIC USES dpm_group MPI::MPI_C PkgConfig::UCX)
# Lets the reductions' loops be vectorised although a result may be one of the operands. It links no OpenMP runtime.
set_source_files_properties(data/operator.cpp PROPERTIES COMPILE_OPTIONS -fopenmp-simd)
