// differential FIRST_SEED PROGRAMS [STEP...]
//
// Runs random programs twice, on a native communicator and on a spanning one of the same processes, and compares what
// each process saw. With TRACE set in the environment, it prints each step before it starts. With DIGEST, each rank
// prints a hash of all that it saw, by which a resilient MPI_COMM_WORLD is compared with the native one of another run.
// Given the names of steps, it draws only on those.

#include <cstdio>
#include <cstdlib>

#include "differential/trial.hpp"

namespace {

constexpr int steps_per_program = 12;
int world_rank = 0;

struct Start {
  MPI_Comm intra = MPI_COMM_NULL;
  MPI_Comm inter = MPI_COMM_NULL;
};

/// Joins the two halves of the world: through the native MPI, or through a port, which makes the result a spanning one.
Start join_halves(bool on_native_mpi) {
  int size = 0;
  MPI_Comm_size(MPI_COMM_WORLD, &size);
  const int high = world_rank >= size / 2 ? 1 : 0;
  MPI_Comm half;
  MPI_Comm_split(MPI_COMM_WORLD, high, 0, &half);
  Start start;
  if (on_native_mpi) {
    MPI_Intercomm_create(half, 0, MPI_COMM_WORLD, high != 0 ? 0 : size / 2, 0, &start.inter);
  } else {
    char port[MPI_MAX_PORT_NAME] = "";
    if (world_rank == 0) MPI_Open_port(MPI_INFO_NULL, port);
    MPI_Bcast(port, sizeof port, MPI_CHAR, 0, MPI_COMM_WORLD);
    (high != 0 ? MPI_Comm_connect : MPI_Comm_accept)(port, MPI_INFO_NULL, 0, half, &start.inter);
    if (world_rank == 0) MPI_Close_port(port);
  }
  MPI_Intercomm_merge(start.inter, high, &start.intra);
  MPI_Comm_free(&half);
  for (MPI_Comm comm : {start.intra, start.inter}) MPI_Comm_set_errhandler(comm, MPI_ERRORS_RETURN);
  return start;
}

Transcript run_program(unsigned seed, const Start& start, bool on_native_mpi) {
  Transcript transcript;
  Dice dice(seed);
  std::vector<MPI_Comm> comms{dice.one_in(4) ? start.inter : start.intra};
  for (int number = 0; number < steps_per_program && comms.back() != MPI_COMM_NULL; ++number) {
    const Step& step = roll_step(dice);
    transcript.push_back("step " + std::to_string(number) + ": " + step.name);
    if (std::getenv("TRACE") != nullptr) {
      std::fprintf(stderr, "rank %d, seed %u, %s, %s\n", world_rank, seed, on_native_mpi ? "host" : "spanning",
                   transcript.back().c_str());
    }
    Trial trial(comms.back(), on_native_mpi, seed * steps_per_program + number, transcript);
    step.run(trial);
    if (trial.next != trial.comm) comms.push_back(trial.next);
  }
  for (; comms.size() > 1; comms.pop_back()) {
    if (comms.back() != MPI_COMM_NULL) MPI_Comm_free(&comms.back());
  }
  return transcript;
}

bool agree(unsigned seed, const Transcript& native, const Transcript& spanning) {
  const auto [expected, found] = std::ranges::mismatch(native, spanning);
  if (expected == native.end() && found == spanning.end()) return true;
  const auto step = std::find_if(std::reverse_iterator(expected), native.rend(),
                                 [](const std::string& line) { return line.starts_with("step "); });
  std::fprintf(stderr, "FAIL seed %u, rank %d, %s\n  host:     %s\n  spanning: %s\n", seed, world_rank, step->c_str(),
               expected == native.end() ? "(ends)" : expected->c_str(),
               found == spanning.end() ? "(ends)" : found->c_str());
  return false;
}

}  // namespace

int main(int argc, char** argv) {
  if (argc < 3) return std::fputs("usage: differential FIRST_SEED PROGRAMS [STEP...]\n", stderr), EXIT_FAILURE;
  const unsigned first = std::stoul(argv[1]), count = std::stoul(argv[2]);
  if (argc > 3) keep_steps({argv + 3, argv + argc});
  MPI_Init(&argc, &argv);
  MPI_Comm_rank(MPI_COMM_WORLD, &world_rank);
  Start native = join_halves(true), spanning = join_halves(false);

  long differences = 0, observations = 0;
  std::size_t digest = 0;
  for (unsigned seed = first; seed < first + count; ++seed) {
    const Transcript expected = run_program(seed, native, true);
    differences += agree(seed, expected, run_program(seed, spanning, false)) ? 0 : 1;
    observations += std::ssize(expected);
    for (const std::string& line : expected) digest = 31 * digest + std::hash<std::string>()(line);
    // Keeps a wildcard from matching the next program's message.
    MPI_Barrier(spanning.intra);
  }
  if (world_rank == 0) std::printf("%u programs, %ld observations on rank 0\n", count, observations);
  if (std::getenv("DIGEST") != nullptr) std::printf("rank %d saw %zx\n", world_rank, digest);

  for (MPI_Comm* comm : {&native.intra, &native.inter, &spanning.intra, &spanning.inter}) MPI_Comm_free(comm);
  MPI_Finalize();
  return differences == 0 ? EXIT_SUCCESS : EXIT_FAILURE;
}
