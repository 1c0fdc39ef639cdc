#!/bin/sh
#PBS -l select=3:ncpus=2:mpiprocs=2
cd "$PBS_O_WORKDIR" || exit
mpiexec -n 1 dpm exec ./manager
