/* What the benchmark programs share. Each prints lines of "RESULT figure value", which run.py collects. */
#pragma once

#include <mpi.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

static inline double seconds_on(clockid_t clock) {
  struct timespec time;
  clock_gettime(clock, &time);
  return (double)time.tv_sec + (double)time.tv_nsec * 1e-9;
}

static inline double now(void) { return seconds_on(CLOCK_MONOTONIC); }

static inline int number_in(const char* text) { return (int)strtol(text, NULL, 10); }

static inline int rank_in(MPI_Comm comm) {
  int rank = 0;
  MPI_Comm_rank(comm, &rank);
  return rank;
}

static inline int size_of(MPI_Comm comm) {
  int size = 0;
  MPI_Comm_size(comm, &size);
  return size;
}

/* A wrong answer has no speed. */
static inline void require(int holds, const char* what) {
  if (holds) return;
  fprintf(stderr, "wrong: %s\n", what);
  MPI_Abort(MPI_COMM_WORLD, 1);
}

static inline void report(const char* figure, double value) {
  printf("RESULT %s %.6g\n", figure, value);
  fflush(stdout);
}

static inline int ascending(const void* first, const void* second) {
  const double a = *(const double*)first;
  const double b = *(const double*)second;
  return (a > b) - (a < b);
}

static inline double median(double* samples, int count) {
  qsort(samples, count, sizeof *samples, ascending);
  return samples[count / 2];
}

enum { batches = 15, fewest_batches = 5 };

/* Seconds for one call of `step`, which is collective, in a batch of at least 2 ms. `calls` starts at 0, and the first
 * batch is then a warm-up. */
static inline double time_batch(void (*step)(void), MPI_Comm comm, int* calls) {
  int is_warm = *calls > 0;
  for (*calls += !is_warm;;) {
    MPI_Barrier(comm);
    const double start = now();
    for (int call = 0; call < *calls; ++call) step();
    double elapsed = now() - start;
    MPI_Allreduce(MPI_IN_PLACE, &elapsed, 1, MPI_DOUBLE, MPI_MAX, comm);
    if (elapsed < 2e-3) {
      *calls *= 2;
    } else if (is_warm++) {
      return elapsed / *calls;
    }
  }
}

/* A slow step gets fewer batches. All ranks pass the same figures. */
static inline int wants_batch(int done, double seconds_spent) {
  return done < fewest_batches || (done < batches && seconds_spent < 0.25);
}

static inline double time_of(void (*step)(void), MPI_Comm comm) {
  double samples[batches];
  int done = 0;
  int calls = 0;
  for (double spent = 0; wants_batch(done, spent); ++done) {
    samples[done] = time_batch(step, comm, &calls);
    spent += samples[done] * calls;
  }
  return median(samples, done);
}

/* Times libdpm's way and the native MPI's in alternate batches, and reports the pair whose ratio is the median: as
 * `figure` and "host.figure", in microseconds for each of a step's `parts`. `choose` sets the way, and gives its
 * communicator.
 *
 * A virtual machine's cores move, and latency triples when they share no cache. Only close pairs are comparable. */
static inline void compare(const char* figure, void (*step)(void), int parts, MPI_Comm (*choose)(int is_hosts)) {
  double pairs[batches][3];
  int done = 0;
  int calls[2] = {0, 0};
  for (double spent = 0; wants_batch(done, spent); ++done) {
    for (int way = 0; way < 2; ++way) {
      const double seconds = time_batch(step, choose(way), &calls[way]);
      pairs[done][1 + way] = seconds / parts * 1e6;
      spent += seconds * calls[way];
    }
    pairs[done][0] = pairs[done][1] / pairs[done][2];
  }
  qsort(pairs, done, sizeof *pairs, ascending);
  if (rank_in(MPI_COMM_WORLD) != 0) return;
  char hosts[80];
  snprintf(hosts, sizeof hosts, "host.%s", figure);
  report(figure, pairs[done / 2][1]);
  report(hosts, pairs[done / 2][2]);
}

/* The communicator to measure on. The first argument is "world" for MPI_COMM_WORLD, or else the size of a
 * communicator that this process makes by spawning the rest and merging with them. */
static inline MPI_Comm open_arena(char** argv) {
  if (strcmp(argv[1], "world") == 0) return MPI_COMM_WORLD;
  MPI_Comm inter;
  MPI_Comm merged;
  MPI_Comm_get_parent(&inter);
  const int is_child = inter != MPI_COMM_NULL;
  if (!is_child) {
    MPI_Comm_spawn(argv[0], argv + 1, number_in(argv[1]) - 1, MPI_INFO_NULL, 0, MPI_COMM_SELF, &inter,
                   MPI_ERRCODES_IGNORE);
  }
  MPI_Intercomm_merge(inter, is_child, &merged);
  return merged;
}

/* A spanning communicator of the world's ranks: rank 0 accepts the others at a port, and merges with them. */
static inline MPI_Comm join_through_port(void) {
  const int is_client = rank_in(MPI_COMM_WORLD) != 0;
  char port[MPI_MAX_PORT_NAME];
  MPI_Comm side;
  MPI_Comm inter;
  MPI_Comm merged;
  if (!is_client) MPI_Open_port(MPI_INFO_NULL, port);
  MPI_Bcast(port, sizeof port, MPI_CHAR, 0, MPI_COMM_WORLD);
  MPI_Comm_split(MPI_COMM_WORLD, is_client, 0, &side);
  (is_client ? MPI_Comm_connect : MPI_Comm_accept)(port, MPI_INFO_NULL, 0, side, &inter);
  MPI_Intercomm_merge(inter, is_client, &merged);
  return merged;
}
