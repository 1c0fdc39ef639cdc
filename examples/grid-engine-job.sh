#!/bin/sh
#$ -pe mpi 6
#$ -cwd -V
mpiexec -n 1 dpm exec ./manager
