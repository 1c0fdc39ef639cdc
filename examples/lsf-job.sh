#!/bin/sh
#BSUB -n 6
#BSUB -R "span[ptile=2]"
mpiexec -n 1 dpm exec ./manager
