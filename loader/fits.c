/* fits LIBRARY: tells the dpm program whether this build serves the MPI that LIBRARY is, or links. It prints one of
 *
 *   fits LAUNCHER_FAMILY VERSION_OF_THE_STANDARD_THAT_THIS_BUILD_KNOWS PATH_OF_THE_MPI
 *   misfit COMPLAINT
 *
 * or nothing if that is no MPI. It is a process of its own because loading an MPI installs signal handlers and hooks.
 */
#include <dlfcn.h>
#include <mpi.h>
#include <stdio.h>

#include "native.h"

int main(int argc, char** argv) {
  if (argc != 2) return 2;
  void* library = dlopen(argv[1], RTLD_LAZY);
  const void* function = library != NULL ? dlsym(library, NATIVE_MARK) : NULL;
  if (function == NULL) return 0;
  const Native native = identify(function);
  Complaint complaint;
  if (fits(&native, &complaint)) {
    printf("fits %s %d%d %s\n", native.is_open_mpi ? "openmpi" : "mpich", MPI_VERSION, MPI_SUBVERSION, native.path);
  } else {
    printf("misfit %s\n", complaint.text);
  }
  return 0;
}
