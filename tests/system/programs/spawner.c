/* Spawns what its command line says, and prints what each child tells of itself:
 *
 *   spawner spawn COUNT COMMAND [KEY=VALUE...] [-- ARGUMENT...] [+ COUNT COMMAND ...] [then COUNT COMMAND ...]
 *
 * "+" adds a program to the job, and "then" starts the next spawn while the earlier children stay; "after"
 * disconnects from them first. The command "self" is this program as a child, whose arguments are the words that `act`
 * knows, or "nest" and spawns of its own, with "next" for "then". With "each" for "spawn", every rank spawns alone. */
#define _GNU_SOURCE
#include <sched.h>
#include <signal.h>

#include "scenario.h"

enum { MOST = 128, FACTS_SIZE = 16384 };

static FILE* facts;
static MPI_Comm spawners;
static int lingers;

static int attribute(int key) {
  int* value = NULL;
  int found = 0;
  MPI_Comm_get_attr(MPI_COMM_WORLD, key, &value, &found);
  return found ? *value : -1;
}

static void tell_place(void) {
  char text[4096];
  gethostname(text, sizeof text);
  fprintf(facts, "host=%s\tpid=%d\texecutable=%s\t", text, (int)getpid(), self);
  fprintf(facts, "folder=%s\tcpus=", getcwd(text, sizeof text));
  cpu_set_t cpus;
  sched_getaffinity(0, sizeof cpus, &cpus);
  for (int cpu = 0; cpu < CPU_SETSIZE; ++cpu) {
    if (CPU_ISSET(cpu, &cpus)) fprintf(facts, "%d ", cpu);
  }
}

static void tell_mpi(void) {
  static char text[MPI_MAX_LIBRARY_VERSION_STRING];
  int length = 0;
  MPI_Get_library_version(text, &length);
  MPI_Errhandler handler;
  MPI_Comm_get_errhandler(MPI_COMM_WORLD, &handler);
  fprintf(facts, "\tmpi=%s\tworld=%d\tappnum=%d\tuniverse=%d\terrors_return=%d",
          strstr(text, "Open MPI") ? "openmpi" : "mpich", total(1, MPI_COMM_WORLD), attribute(MPI_APPNUM),
          attribute(MPI_UNIVERSE_SIZE), handler == MPI_ERRORS_RETURN);
  for (const char* const* key = (const char*[]){"command", "argv", "maxprocs", "soft", "wdir", "host", NULL};
       *key != NULL; ++key) {
    int found = 0;
    MPI_Info_get(MPI_INFO_ENV, *key, 255, text, &found);
    if (found) fprintf(facts, "\tinfo_%s=%s", *key, text);
  }
}

static void act(const char* word) {
  const int rank = rank_in(MPI_COMM_WORLD);
  char line[256] = "";
  if (word[0] == '$') {
    if (getenv(word + 1) != NULL) fprintf(facts, "\t%s=%s", word + 1, getenv(word + 1));
  } else if (strcmp(word, "read") == 0) {
    if (fgets(line, sizeof line, stdin) != NULL) line[strcspn(line, "\n")] = '\0';
    fprintf(facts, "\tinput=%s", line);
#ifdef OPEN_MPI
  } else if (strcmp(word, "neighbours") == 0) {
    MPI_Comm core;
    MPI_Comm_split_type(MPI_COMM_WORLD, OMPI_COMM_TYPE_CORE, 0, MPI_INFO_NULL, &core);
    fprintf(facts, "\ton_core=%d", size_of(core));
    MPI_Comm_free(&core);
#endif
  } else if (strcmp(word, "print") == 0) {
    printf("output of %d\n", rank);
    fprintf(stderr, "error of %d\n", rank);
    fflush(stdout);
  } else if (strcmp(word, "linger") == 0) {
    lingers = 1;
  } else if (strcmp(word, "stay") == 0) {
    snprintf(line, sizeof line, "rank %d stays", rank);
    announce(line);
    await_file("go");
    announce("a child goes on");
  } else if (rank == size_of(MPI_COMM_WORLD) - 1) {
    if (strcmp(word, "crash") == 0) raise(SIGKILL);
    if (strcmp(word, "quit") == 0) _exit(0);
    if (strcmp(word, "abort") == 0) MPI_Abort(MPI_COMM_WORLD, 7);
  }
}

static void spawn(void);

static void child(void) {
  static char text[FACTS_SIZE];
  facts = fmemopen(text, sizeof text, "w");
  tell_place();
  tell_mpi();
  MPI_Comm_set_errhandler(parent, MPI_ERRORS_RETURN);
  if (has_role("nest")) {
    for (char** word = ++arguments; *word != NULL; ++word) *word = strcmp(*word, "next") == 0 ? "then" : *word;
    spawn();
  }
  for (char** word = arguments; *word != NULL; ++word) act(*word);
  fclose(facts);
  MPI_Barrier(MPI_COMM_WORLD);
  MPI_Send(text, (int)strlen(text) + 1, MPI_CHAR, 0, 0, parent);
  MPI_Comm_disconnect(&parent);
  if (!lingers) return;
  await_file("go");
  announce("a child has lingered");
}

static int is_word(char** word, const char* text) { return *word != NULL && strcmp(*word, text) == 0; }
static int ends_job(char** word) { return is_word(word, "then") || is_word(word, "after"); }
static int ends_program(char** word) { return *word == NULL || is_word(word, "+") || ends_job(word); }

static void print_error(int code) {
  char text[MPI_MAX_ERROR_STRING];
  int length = 0;
  MPI_Error_string(code, text, &length);
  printf("%s: %s\n", class_of(code) == MPI_ERR_SPAWN ? "spawn error" : "peer error", text);
  fflush(stdout);
}

static void hear_children(MPI_Comm children) {
  static char text[FACTS_SIZE];
  for (int rank = 0; rank < remote_size_of(children); ++rank) {
    const int code = MPI_Recv(text, sizeof text, MPI_CHAR, rank, 0, children, MPI_STATUS_IGNORE);
    if (code != MPI_SUCCESS) return print_error(code);
    printf("child\t%s\n", text);
    fflush(stdout);
  }
}

/* Returns the word after the job. */
static char** spawn_job(char** word, MPI_Comm* children) {
  char* commands[MOST];
  char* lists[MOST][MOST] = {{NULL}};
  char** argvs[MOST];
  int counts[MOST];
  MPI_Info infos[MOST];
  int programs = 0;
  do {
    word += is_word(word, "+");
    counts[programs] = atoi(*word++);
    commands[programs] = is_word(word, "self") ? self : *word;
    char** list = argvs[programs] = lists[programs];
    if (is_word(word++, "self")) *list++ = "child";
    MPI_Info_create(&infos[programs]);
    for (; !ends_program(word) && !is_word(word, "--"); ++word) {
      char* value = *word;
      const char* key = strsep(&value, "=");
      MPI_Info_set(infos[programs], key, value);
    }
    for (word += is_word(word, "--"); !ends_program(word); ++word) *list++ = *word;
    ++programs;
  } while (is_word(word, "+"));

  const int code =
      MPI_Comm_spawn_multiple(programs, commands, argvs, counts, infos, 0, spawners, children, MPI_ERRCODES_IGNORE);
  if (code != MPI_SUCCESS) *children = MPI_COMM_NULL;
  if (rank_in(spawners) > 0) return word;
  if (code != MPI_SUCCESS) print_error(code);
  if (code == MPI_SUCCESS && *children == MPI_COMM_NULL) announce("no communicator");
  if (*children != MPI_COMM_NULL) hear_children(*children);
  return word;
}

static void disconnect_all(MPI_Comm* jobs, int* count) {
  if (spawners != MPI_COMM_WORLD) MPI_Barrier(MPI_COMM_WORLD);
  for (; *count > 0; --*count) {
    if (jobs[*count - 1] != MPI_COMM_NULL) MPI_Comm_disconnect(&jobs[*count - 1]);
  }
}

static void spawn_from(MPI_Comm comm) {
  spawners = comm;
  return_errors();
  if (rank_in(spawners) == 0) printf("universe %d\n", attribute(MPI_UNIVERSE_SIZE));
  MPI_Comm jobs[MOST];
  int count = 0;
  for (char** word = arguments; *word != NULL; word += ends_job(word)) {
    word = spawn_job(word, &jobs[count++]);
    if (!is_word(word, "then")) disconnect_all(jobs, &count);
  }
}

static void spawn(void) { spawn_from(MPI_COMM_WORLD); }
static void each(void) { spawn_from(MPI_COMM_SELF); }

int main(int argc, char** argv) {
  return run_scenario(argc, argv, (Scenario[]){SCENARIO(spawn), SCENARIO(each), SCENARIO(child), {NULL, NULL}});
}
