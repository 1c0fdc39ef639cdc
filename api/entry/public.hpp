#pragma once

// dpm.h, for the files that define what it declares.

#include <mpi.h>

#pragma GCC visibility push(default)
#include <dpm.h>
#pragma GCC visibility pop
