/* What the system tests' programs share. A program is a table of scenarios; its first argument picks one. */
#pragma once

#include <mpi.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>
#include <unistd.h>

/* NOLINTBEGIN(modernize-use-nullptr): C++ includes this too. */
#define EXPECT(condition) expect((condition) != 0, #condition, __FILE__, __LINE__)
/* The call fails with that error class, and MPI_Error_string contains those words. */
#define EXPECT_ERROR(call, error_class, words) expect_error(call, error_class, words, __FILE__, __LINE__)
#define SCENARIO(function) \
  { #function, function }

#ifdef MPI_ERR_PROC_ABORTED
#define ORDINARY_DEATH MPI_ERR_PROC_ABORTED
#else
#define ORDINARY_DEATH MPI_ERR_OTHER
#endif
/* MPIX_ERR_PROC_FAILED, as dpm.h has it. */
#if defined(MPI_ERR_PROC_FAILED)
#define ULFM_DEATH MPI_ERR_PROC_FAILED
#elif defined(MPIX_ERR_PROC_FAILED)
#define ULFM_DEATH MPIX_ERR_PROC_FAILED
#else
#define ULFM_DEATH 75
#endif
#define PEER_DIED (has_ulfm_classes() ? ULFM_DEATH : ORDINARY_DEATH)

typedef struct {
  const char* name;
  void (*run)(void);
} Scenario;

static char self[4096];
static char* scenario_name;
/* The arguments after the scenario's name, and the first of them or "". */
static char** arguments;
static const char* role;
static MPI_Comm parent;

static inline void expect(int holds, const char* what, const char* file, int line) {
  if (holds) return;
  fprintf(stderr, "FAIL %s:%d: %s\n", file, line, what);
  _exit(1);
}

/* Under pytest --resilient, every process has this setting, whatever kind of job it is in. */
static inline int has_ulfm_classes(void) {
  const char* setting = getenv("DPM_ULFM");
  return setting != NULL && strcmp(setting, "1") == 0;
}

static inline int class_of(int code) {
  int error_class = MPI_SUCCESS;
  MPI_Error_class(code, &error_class);
  return error_class;
}

static inline void expect_error(int code, int error_class, const char* words, const char* file, int line) {
  char text[MPI_MAX_ERROR_STRING] = "";
  int length = 0;
  MPI_Error_string(code, text, &length);
  expect(class_of(code) == error_class && strstr(text, words) != NULL, text, file, line);
}

static inline int is_child(void) { return parent != MPI_COMM_NULL; }
static inline int has_role(const char* name) { return strcmp(role, name) == 0; }

static inline int rank_in(MPI_Comm comm) {
  int rank = -1;
  MPI_Comm_rank(comm, &rank);
  return rank;
}

static inline int size_of(MPI_Comm comm) {
  int size = -1;
  MPI_Comm_size(comm, &size);
  return size;
}

static inline int remote_size_of(MPI_Comm comm) {
  int size = -1;
  MPI_Comm_remote_size(comm, &size);
  return size;
}

static inline void send_int(int value, int to, MPI_Comm comm) {
  EXPECT(MPI_Send(&value, 1, MPI_INT, to, 0, comm) == MPI_SUCCESS);
}

static inline int receive_int(int from, MPI_Comm comm) {
  int value = 0;
  EXPECT(MPI_Recv(&value, 1, MPI_INT, from, 0, comm, MPI_STATUS_IGNORE) == MPI_SUCCESS);
  return value;
}

static inline int total(int value, MPI_Comm comm) {
  int sum = 0;
  EXPECT(MPI_Allreduce(&value, &sum, 1, MPI_INT, MPI_SUM, comm) == MPI_SUCCESS);
  return sum;
}

static inline void return_errors(void) {
  MPI_Comm_set_errhandler(MPI_COMM_WORLD, MPI_ERRORS_RETURN);
  MPI_Comm_set_errhandler(MPI_COMM_SELF, MPI_ERRORS_RETURN);
}

static inline MPI_Info info_with(const char* key, const char* value) {
  MPI_Info info;
  MPI_Info_create(&info);
  MPI_Info_set(info, key, value);
  return info;
}

/* The keys, and those by which the test has children run elsewhere, or as ordinary jobs. */
static inline MPI_Info placed(MPI_Info info) {
  const char* hosts = getenv("TEST_CHILD_HOSTS");
  const char* resilient = getenv("TEST_RESILIENT_CHILDREN");
  if (info == MPI_INFO_NULL && (hosts != NULL || resilient != NULL)) MPI_Info_create(&info);
  if (hosts != NULL) MPI_Info_set(info, "host", hosts);
  if (resilient != NULL) MPI_Info_set(info, "dpm_resilient", resilient);
  return info;
}

/* Starts this program again, in the same scenario. */
static inline MPI_Comm spawn_self(int count, const char* child_role, MPI_Info info, MPI_Comm from) {
  char* words[] = {scenario_name, (char*)child_role, NULL};
  MPI_Comm children;
  EXPECT(MPI_Comm_spawn(self, words, count, placed(info), 0, from, &children, MPI_ERRCODES_IGNORE) == MPI_SUCCESS);
  return children;
}

/* Prints a line at once, for the test that is watching. */
static inline void announce(const char* line) {
  printf("%s\n", line);
  fflush(stdout);
}

static inline void nap(int milliseconds) {
  const struct timespec time = {milliseconds / 1000, milliseconds % 1000 * 1000000L};
  nanosleep(&time, NULL);
}

/* Waits, outside MPI, until the test or another process has made this file. */
static inline void await_file(const char* path) {
  while (access(path, F_OK) != 0) nap(2);
}

static inline void write_file(const char* path, const char* text) {
  char draft[256];
  snprintf(draft, sizeof draft, "%s.%d", path, (int)getpid());
  FILE* file = fopen(draft, "w");
  EXPECT(file != NULL && fputs(text, file) >= 0 && fclose(file) == 0 && rename(draft, path) == 0);
}

static inline void read_file(const char* path, char* text, int size) {
  await_file(path);
  FILE* file = fopen(path, "r");
  EXPECT(file != NULL && fgets(text, size, file) != NULL && fclose(file) == 0);
}

/* The table ends with a null name. */
static inline int run_scenario(int argc, char** argv, const Scenario* scenario) {
  EXPECT(argc > 1 && readlink("/proc/self/exe", self, sizeof self - 1) > 0);
  scenario_name = argv[1];
  arguments = argv + 2;
  role = argc > 2 ? argv[2] : "";
  while (scenario->name != NULL && strcmp(scenario->name, scenario_name) != 0) ++scenario;
  EXPECT(scenario->name != NULL);

  int provided = 0;
  MPI_Init_thread(NULL, NULL, strstr(scenario_name, "thread") ? MPI_THREAD_MULTIPLE : MPI_THREAD_SINGLE, &provided);
  MPI_Comm_get_parent(&parent);
  scenario->run();
  return MPI_Finalize();
}
/* NOLINTEND(modernize-use-nullptr) */
