/* A task farm that survives a killed worker. It counts the primes below a million, in slices.
 * A job fails as a whole, so each worker is a job of its own. */
#include <dpm.h>
#include <signal.h>
#include <stdio.h>

enum { worker_count = 3, slice_count = 20, slice_length = 50000, no_slice = -1 };

typedef struct {
  MPI_Comm comm;
  int slice;
  int primes;
} Worker;

static int count_primes(int slice) {
  int primes = 0;
  for (int number = slice * slice_length; number < (slice + 1) * slice_length; ++number) {
    int divisor = 2;
    while (divisor * divisor <= number && number % divisor != 0) ++divisor;
    primes += number >= 2 && divisor * divisor > number;
  }
  return primes;
}

static void work(MPI_Comm farmer) {
  for (;;) {
    int slice;
    MPI_Recv(&slice, 1, MPI_INT, 0, 0, farmer, MPI_STATUS_IGNORE);
    if (slice == no_slice) break;
    const int primes = count_primes(slice);
    MPI_Send(&primes, 1, MPI_INT, 0, 0, farmer);
  }
  MPI_Comm_disconnect(&farmer);
}

static void hire(Worker* worker, const char* program) {
  MPI_Comm_spawn(program, MPI_ARGV_NULL, 1, MPI_INFO_NULL, 0, MPI_COMM_SELF, &worker->comm, MPI_ERRCODES_IGNORE);
  MPI_Comm_set_errhandler(worker->comm, MPI_ERRORS_RETURN);
}

/* If the worker is dead, the receive fails too, so the send needs no check. */
static void assign(Worker* worker, int slice, MPI_Request* answer) {
  worker->slice = slice;
  MPI_Send(&slice, 1, MPI_INT, 0, 0, worker->comm);
  if (slice != no_slice) MPI_Irecv(&worker->primes, 1, MPI_INT, 0, 0, worker->comm, answer);
}

/* Stands for the accident that a real farm has to live with. */
static void strike_down(const Worker* worker) {
  DPM_Job job;
  int exit_code;
  DPM_Comm_get_job(worker->comm, &job);
  DPM_Job_signal(job, SIGKILL);
  DPM_Job_wait(job, &exit_code);
  DPM_Job_free(&job);
  printf("a worker ended with code %d\n", exit_code);
}

static void farm(const char* program) {
  Worker workers[worker_count];
  MPI_Request answers[worker_count];
  int next = 0, primes = 0;
  for (int index = 0; index < worker_count; ++index) {
    hire(&workers[index], program);
    assign(&workers[index], next++, &answers[index]);
  }
  for (int done = 0; done < slice_count;) {
    int index;
    const int code = MPI_Waitany(worker_count, answers, &index, MPI_STATUS_IGNORE);
    Worker* worker = &workers[index];
    if (code != MPI_SUCCESS) {
      printf("slice %d goes to a new worker\n", worker->slice);
      MPI_Comm_disconnect(&worker->comm);
      hire(worker, program);
      assign(worker, worker->slice, &answers[index]);
      continue;
    }
    primes += worker->primes;
    if (++done == 5) strike_down(worker);
    assign(worker, next < slice_count ? next++ : no_slice, &answers[index]);
  }
  for (int index = 0; index < worker_count; ++index) MPI_Comm_disconnect(&workers[index].comm);
  printf("there are %d primes below %d\n", primes, slice_count * slice_length);
}

int main(int argc, char** argv) {
  MPI_Init(&argc, &argv);
  MPI_Comm parent;
  MPI_Comm_get_parent(&parent);
  if (parent == MPI_COMM_NULL) {
    farm(argv[0]);
  } else {
    work(parent);
  }
  return MPI_Finalize();
}
