/* Decides, at the first call of each exported function, where that function leads: into the core, or past libdpm. */
#include <dlfcn.h>
#include <limits.h>
#include <pthread.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "api/entry/attach.h"
#include "libraries.h"
#include "native.h"

#define EXPORTED __attribute__((visibility("default")))

/* entries.S has one for each function. */
typedef struct {
  _Atomic(void*) target;
  const char* name;
} Slot;

static pthread_once_t choice = PTHREAD_ONCE_INIT;
static char own_folder[PATH_MAX];
static Native native;
/* Null if it does not fit, and then the complaint says why. */
static void* core;
static Complaint complaint;

/* LD_PRELOAD may be relative, and the program may change its working folder. */
__attribute__((constructor)) static void find_own_folder(void) {
  if (*own_folder == '\0' && realpath(file_of(own_folder), own_folder) != NULL) *strrchr(own_folder, '/') = '\0';
}

/* AddressSanitizer refuses to start behind a preloaded library, which might hide its malloc. This one hides nothing. */
EXPORTED const char* __asan_default_options(void) { return "verify_asan_link_order=0"; }

/* A symbol of the libraries behind all loaders. `dpm exec` preloads several if it cannot tell a program's MPI. */
EXPORTED void* dpm_next_symbol(const char* name) {
  void* (*ask_next_loader)(const char*) = (void* (*)(const char*))dlsym(RTLD_NEXT, "dpm_next_symbol");
  /* RTLD_NEXT goes by the return address, so this must not become a tail call. */
  void* volatile found = ask_next_loader != NULL ? ask_next_loader(name) : dlsym(RTLD_NEXT, name);
  return found;
}

static void* find_native(const char* name) {
  void* found = dpm_next_symbol(name);
  if (found == NULL && native.library != NULL) found = dlsym(native.library, name);
  return found != NULL ? found : find_in_mpi_libraries(name);
}

static void tell(const char* call, const char* text, const char* more) {
  dprintf(STDERR_FILENO, "libdpm: %s: %s%s\n", call + (*call == 'P'), text, more);
}

_Noreturn static void stop(const char* call, const char* text, const char* more) {
  tell(call, text, more);
  _exit(EXIT_FAILURE);
}

static void* load(const char* file, int scope) {
  find_own_folder(); /* another library's constructor may be the caller */
  char path[2 * PATH_MAX];
  snprintf(path, sizeof path, "%s/%s", own_folder, file);
  void* library = dlopen(path, RTLD_LAZY | scope);
  if (library == NULL) stop("MPI_Init", "cannot load the rest of libdpm: ", dlerror());
  return library;
}

static void find_native_mpi(void) {
  void* function = find_native(NATIVE_MARK);
  if (function == NULL) function = dpm_next_symbol("MPI_Init"); /* a serial stub, or the like */
  /* The linker drops the MPI from a program that makes only calls which libdpm has too. */
  if (function == NULL) function = dlsym(load("../libexec/dpm/native.so", RTLD_GLOBAL), NATIVE_MARK);
  native = identify(function);
}

static void choose(void) {
  /* The core takes MPI_COMM_WORLD and the like from the global scope, where libdpm must stay ahead of the MPI. */
  dlopen(file_of(own_folder), RTLD_LAZY | RTLD_NOLOAD | RTLD_GLOBAL);
  find_native_mpi();
  if (!fits(&native, &complaint) || !covers_program(&native, &complaint) || is_loaded(DPM_CORE)) return;
  dlopen(native.path, RTLD_LAZY | RTLD_NOLOAD | RTLD_GLOBAL);
  core = load(DPM_CORE, RTLD_LOCAL);
  __typeof__(&dpm_attach) attach = dlsym(core, "dpm_attach");
  attach(find_native, native.path, native.is_open_mpi);
}

static bool parent_has_libdpm_preloaded(void) {
  char path[64];
  snprintf(path, sizeof path, "/proc/%d/environ", getppid());
  FILE* variables = fopen(path, "re");
  if (variables == NULL) return false;
  char* variable = NULL;
  bool has = false;
  for (size_t size = 0; !has && getdelim(&variable, &size, '\0', variables) > 0;)
    has = starts_with(variable, "LD_PRELOAD=") && strstr(variable, "libdpm") != NULL;
  free(variable);
  fclose(variables);
  return has;
}

/* Whether nobody has asked for libdpm in this process, which only has its parent's LD_PRELOAD. */
static bool is_bystander(void) {
  const char* preloaded = getenv("LD_PRELOAD");
  return preloaded != NULL && strstr(preloaded, "libdpm") != NULL && getenv("DPM_BIRTH_JOB") == NULL &&
         parent_has_libdpm_preloaded();
}

static bool is_one_of(const char* name, const char* calls) {
  char word[96];
  snprintf(word, sizeof word, " %s ", name + (*name == 'P'));
  return strstr(calls, word) != NULL;
}

/* Where a call goes in a process that the core cannot serve. */
static void* step_aside(const char* name) {
  void* next = dlsym(RTLD_NEXT, name);
  if (next == NULL) next = find_native(name);
  const bool is_anothers = is_loaded(DPM_CORE) || dlsym(RTLD_NEXT, "dpm_next_symbol") != NULL;
  if (next == NULL) stop(name, *complaint.text != '\0' ? complaint.text : "the MPI library has no such call", "");
  if (is_anothers) return next;

  if (is_one_of(name, " MPI_Init MPI_Init_thread MPI_Session_init ") && !is_bystander()) stop(name, complaint.text, "");
  static atomic_flag has_warned = ATOMIC_FLAG_INIT;
  const char* dynamic_calls =
      " MPI_Comm_spawn MPI_Comm_spawn_multiple MPI_Open_port MPI_Comm_accept MPI_Comm_connect MPI_Comm_join"
      " MPI_Publish_name MPI_Lookup_name ";
  if (is_one_of(name, dynamic_calls) && !atomic_flag_test_and_set(&has_warned))
    tell(name, "left to the MPI library, since ", complaint.text);
  return next;
}

/* Where a call goes in one that it serves. The program may have loaded more code since the choice was made. */
static void* enter_core(const char* name) {
  static atomic_ullong loads_at_last_look;
  const unsigned long long loads = count_loads();
  Complaint late;
  if (atomic_exchange(&loads_at_last_look, loads) != loads && !covers_program(&native, &late))
    stop(name, late.text, "");
  return dlsym(core, name);
}

/* entries.S calls this. */
void* bind_slot(Slot* slot) {
  pthread_once(&choice, choose);
  void* target = core != NULL ? enter_core(slot->name) : step_aside(slot->name);
  slot->target = target;
  return target;
}
