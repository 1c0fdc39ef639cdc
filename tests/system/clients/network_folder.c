/* Preloaded, makes the name folder behave as on NFS, in the way that TEST_NFS names:

   cached   A record is absent until the folder's attributes have been fetched from the server.
   stale    The first lock finds that another host has removed the file.
   lockless There is no lock service.
   nolock   The file "mountinfo" stands for the mount table. */
#define _GNU_SOURCE
#include <dlfcn.h>
#include <errno.h>
#include <fcntl.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>

#define NEXT(function) ((__typeof__(&(function)))dlsym(RTLD_NEXT, #function))

static int is_fresh;

static int is_like(const char* way) {
  const char* chosen = getenv("TEST_NFS");
  return chosen != NULL && strcmp(chosen, way) == 0;
}

static int refuse(int reason) {
  errno = reason;
  return -1;
}

/* NOLINTBEGIN(readability-inconsistent-declaration-parameter-name) */
int statx(int base, const char* path, int flags, unsigned mask, struct statx* attributes) {
  const char* folder = getenv("DPM_NAME_DIR");
  if ((flags & AT_STATX_FORCE_SYNC) != 0 && folder != NULL && strcmp(path, folder) == 0) is_fresh = 1;
  return NEXT(statx)(base, path, flags, mask, attributes);
}

int open(const char* path, int flags, ...) {
  va_list rest;
  va_start(rest, flags);
  const int mode = va_arg(rest, int);
  va_end(rest);
  if (is_like("cached") && !is_fresh && strstr(path, ".name") != NULL) return refuse(ENOENT);
  return NEXT(open)(path, flags, mode);
}

int fcntl(int file, int command, ...) {
  static int locks;
  va_list rest;
  va_start(rest, command);
  void* argument = va_arg(rest, void*);
  va_end(rest);
  if (command == F_OFD_SETLKW && is_like("lockless")) return refuse(ENOLCK);
  if (command == F_OFD_SETLKW && is_like("stale") && locks++ == 0) return refuse(ESTALE);
  return NEXT(fcntl)(file, command, argument);
}

FILE* fopen64(const char* path, const char* mode) {
  return NEXT(fopen64)(is_like("nolock") && strcmp(path, "/proc/self/mountinfo") == 0 ? "mountinfo" : path, mode);
}
/* NOLINTEND(readability-inconsistent-declaration-parameter-name) */
