dpm_layer(comm STATIC USES dpm_group MPI::MPI_C PkgConfig::UCX)
