#!/bin/sh
mpiexec -host n1:2,n2:2,n3:2 -n 1 dpm exec ./manager
