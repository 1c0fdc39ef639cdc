/* What the loader tells the core, before it leads any call there. */
#pragma once

#include <stdbool.h>

#ifdef __cplusplus
extern "C" {
#endif

/* `find` gives a symbol of the native MPI's, or null. `library` is the path of that MPI. */
__attribute__((visibility("default"))) void dpm_attach(void* (*find)(const char* name), const char* library,
                                                       bool is_open_mpi);

#ifdef __cplusplus
}
#endif
