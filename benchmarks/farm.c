/* What a long-lived manager pays for its workers, each of which is a job of one rank.
 *
 *     farm latency N     to one worker, from a manager with N idle ones and from one with none
 *     farm capacity      how many workers fit under 1,024 descriptors
 *     farm churn N       what N spawns, and forty times as many connections, leave behind
 *     farm flood SIZE    what a receiver that sleeps holds for a sender that does not
 */
#include <dirent.h>
#include <malloc.h>
#include <sys/resource.h>
#include <sys/statvfs.h>
#include <unistd.h>

#include "measure.h"

enum { most_workers = 1100, stop = -1, pings = 5000 };
static MPI_Comm workers[most_workers];
static int pids[most_workers];
static char data[1 << 16];
static char** words;

static int try_spawn(char* role, MPI_Comm* child) {
  char* arguments[] = {role, words[2], NULL};
  return MPI_Comm_spawn(words[0], arguments, 1, MPI_INFO_NULL, 0, MPI_COMM_SELF, child, MPI_ERRCODES_IGNORE);
}

static MPI_Comm spawn(char* role) {
  MPI_Comm child;
  require(try_spawn(role, &child) == MPI_SUCCESS, "a spawn");
  return child;
}

static void tell(int value, MPI_Comm comm) { MPI_Send(&value, 1, MPI_INT, 0, 0, comm); }

static int hear(MPI_Comm comm) {
  int value = 0;
  require(MPI_Recv(&value, 1, MPI_INT, 0, 0, comm, MPI_STATUS_IGNORE) == MPI_SUCCESS, "a receive");
  return value;
}

/* Answers each order with its process id, after swapping that many blocks. */
static void work(MPI_Comm manager) {
  for (int blocks = 0; (blocks = hear(manager)) != stop; tell(getpid(), manager)) {
    while (blocks-- > 0) MPI_Sendrecv_replace(data, 8000, MPI_BYTE, 0, 0, 0, 0, manager, MPI_STATUS_IGNORE);
  }
  MPI_Comm_disconnect(&manager);
}

static int order(int blocks, MPI_Comm worker) {
  tell(blocks, worker);
  while (blocks-- > 0) MPI_Sendrecv_replace(data, 8000, MPI_BYTE, 0, 0, 0, 0, worker, MPI_STATUS_IGNORE);
  return hear(worker);
}

/* Enough to go round the rings twice. */
static int warm_up(MPI_Comm worker) { return order(32, worker); }

static void dismiss(MPI_Comm worker) {
  tell(stop, worker);
  MPI_Comm_disconnect(&worker);
}

static double number_in_file(const char* path, const char* key) {
  char line[256];
  double value = 0;
  FILE* file = fopen(path, "r");
  while (fgets(line, sizeof line, file) != NULL) {
    if (strncmp(line, key, strlen(key)) == 0) value = strtod(line + strlen(key), NULL);
  }
  fclose(file);
  return value;
}

static double own_kib(const char* key) { return number_in_file("/proc/self/status", key); }

static double descriptors(void) {
  int count = 0;
  DIR* folder = opendir("/proc/self/fd");
  while (readdir(folder) != NULL) ++count;
  closedir(folder);
  return count;
}

static double dev_shm_kib(void) {
  struct statvfs space;
  statvfs("/dev/shm", &space);
  return (double)(space.f_blocks - space.f_bfree) * (double)space.f_bsize / 1024;
}

static double processor_seconds(int count) {
  double sum = 0;
  for (int worker = 0; worker < count; ++worker) {
    clockid_t clock = 0;
    clock_getcpuclockid(pids[worker], &clock);
    sum += seconds_on(clock);
  }
  return sum;
}

static void latency(int count) {
  pids[0] = warm_up(workers[0] = spawn("worker"));
  const double open = descriptors(), touched = own_kib("RssShmem:"), named = dev_shm_kib();
  for (int worker = 1; worker < count; ++worker) {
    pids[worker] = warm_up(workers[worker] = spawn("worker"));
    if (worker != 99) continue;
    usleep(100000);
    const double busy = processor_seconds(100);
    sleep(2);
    report("idle", (processor_seconds(100) - busy) / 2 * 100);
  }
  report("descriptors", (descriptors() - open) / (count - 1));
  report("touched", (own_kib("RssShmem:") - touched) / (count - 1));
  report("dev_shm", (dev_shm_kib() - named) / (count - 1));
  work(spawn("timer"));
  for (int worker = 0; worker < count; ++worker) dismiss(workers[worker]);
}

/* Its parent has the idle workers, and its child has none. They take turns, and the other is asleep meanwhile. */
static void time_both(MPI_Comm crowded) {
  const MPI_Comm partners[2] = {crowded, spawn("worker")};
  double pairs[batches][3];
  for (int batch = 0; batch < batches; ++batch) {
    for (int way = 0; way < 2; ++way) {
      usleep(10000);
      for (int ping = 0; ping < pings; ++ping) order(0, partners[way]);
      const double start = now();
      for (int ping = 0; ping < pings; ++ping) order(0, partners[way]);
      pairs[batch][1 + way] = (now() - start) / pings / 2 * 1e6;
    }
    pairs[batch][0] = pairs[batch][1] / pairs[batch][2];
  }
  qsort(pairs, batches, sizeof *pairs, ascending);
  report("latency", pairs[batches / 2][1]);
  report("host.latency", pairs[batches / 2][2]);
  for (int way = 0; way < 2; ++way) dismiss(partners[way]);
}

static void capacity(void) {
  const struct rlimit usual = {1024, 1024};
  require(setrlimit(RLIMIT_NOFILE, &usual) == 0, "the limit on descriptors");
  int count = 0, code = 0, length = 0;
  while (count < most_workers && (code = try_spawn("worker", &workers[count])) == MPI_SUCCESS)
    warm_up(workers[count++]);
  char text[MPI_MAX_ERROR_STRING];
  MPI_Error_string(code, text, &length);
  require(strstr(text, "out of file descriptors") != NULL, text);
  for (int worker = 0; worker < count; ++worker) {
    order(1, workers[worker]);
    dismiss(workers[worker]);
  }
  report("workers", count);
}

static double settled_heap(void) {
  usleep(200000);
  return (double)mallinfo2().uordblks;
}

static void reconnect(MPI_Comm inter, int count, int serves) {
  char port[MPI_MAX_PORT_NAME];
  if (serves) MPI_Open_port(MPI_INFO_NULL, port);
  MPI_Bcast(port, sizeof port, MPI_CHAR, serves ? MPI_ROOT : 0, inter);
  MPI_Comm_disconnect(&inter);
  double heap = 0, open = 0;
  for (int round = -count / 10; round < count; ++round) {
    if (round == 0) heap = settled_heap(), open = descriptors();
    (serves ? MPI_Comm_accept : MPI_Comm_connect)(port, MPI_INFO_NULL, 0, MPI_COMM_SELF, &inter);
    MPI_Sendrecv_replace(data, sizeof data, MPI_BYTE, 0, 0, 0, 0, inter, MPI_STATUS_IGNORE);
    MPI_Comm_disconnect(&inter);
  }
  if (!serves) return;
  report("heap_per_connection", (settled_heap() - heap) / count);
  report("descriptors_left", descriptors() - open);
}

static void churn(int count) {
  double heap = 0;
  for (int round = -count / 10; round < count; ++round) {
    if (round == 0) heap = settled_heap();
    MPI_Comm worker = spawn("worker");
    warm_up(worker);
    dismiss(worker);
  }
  report("heap_per_spawn", (settled_heap() - heap) / count);
  reconnect(spawn("client"), 40 * count, 1);
}

static void flood(MPI_Comm other, int receives) {
  const int size = number_in(words[2]), count = (int)((1L << 30) / (size + 1000));
  const double before = own_kib("VmRSS:");
  if (receives) sleep(2);
  for (int message = 0; message < count; ++message) {
    if (receives) MPI_Recv(data, size, MPI_BYTE, 0, 0, other, MPI_STATUS_IGNORE);
    if (!receives) MPI_Send(data, size, MPI_BYTE, 0, 0, other);
  }
  if (receives) report("growth", (own_kib("VmHWM:") - before) / 1024);
  MPI_Comm_disconnect(&other);
}

int main(int argc, char** argv) {
  words = argv;
  MPI_Init(&argc, &argv);
  MPI_Comm parent;
  MPI_Comm_get_parent(&parent);
  MPI_Comm_set_errhandler(MPI_COMM_SELF, MPI_ERRORS_RETURN);
  const char* const role = argv[1];
  if (strcmp(role, "worker") == 0) work(parent);
  if (strcmp(role, "timer") == 0) time_both(parent);
  if (strcmp(role, "client") == 0) reconnect(parent, 40 * number_in(argv[2]), 0);
  if (strcmp(role, "receiver") == 0) flood(parent, 1);
  if (strcmp(role, "latency") == 0) latency(number_in(argv[2]));
  if (strcmp(role, "capacity") == 0) capacity();
  if (strcmp(role, "churn") == 0) churn(number_in(argv[2]));
  if (strcmp(role, "flood") == 0) flood(spawn("receiver"), 0);
  return MPI_Finalize();
}
