#!/bin/sh
#SBATCH --nodes=3
#SBATCH --ntasks=6
case $(dpm --version) in
  *openmpi) protocol=pmix ;;
  *) protocol=pmi2 ;;
esac
srun --mpi=$protocol --nodes=1 --ntasks=1 dpm exec "$@"
