/* MPICH spins while it waits, so with more ranks than cores each of its calls takes a time slice. It polls through
 * this function of UCX's, which here also yields now and then. libdpm finds UCX's own, and is not affected. */
#define _GNU_SOURCE
#include <dlfcn.h>
#include <sched.h>

__attribute__((visibility("default"))) unsigned ucp_worker_progress(void* worker) {
  static unsigned (*progress)(void*);
  static unsigned calls;
  if (progress == NULL) *(void**)&progress = dlsym(RTLD_NEXT, "ucp_worker_progress");
  if (++calls % 16 == 0) sched_yield();
  return progress(worker);
}
