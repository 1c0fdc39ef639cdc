dpm_layer(group STATIC USES dpm_rte)
