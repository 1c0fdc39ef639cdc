dpm_layer(dpm STATIC USES dpm_comm)
