#!/bin/sh
#flux: --nodes=3
dpm run -n 1 ./manager
