// A server that is found by name, and serves while it computes. It refines an estimate of pi until a client says stop.
//
//     server        serves
//     server ask    prints the estimate so far
//     server stop   does so too, and ends the server
#include <dpm.hpp>

#include <cstdio>

namespace {

const std::string service = "pi";

struct Estimate {
  double value = 0;
  double terms = 0;

  void refine() {
    for (int pair = 0; pair < 100'000; ++pair, terms += 2) value += 4 / (2 * terms + 1) - 4 / (2 * terms + 3);
  }
};

void serve() {
  dpm::Port port;
  port.publish(service);
  Estimate estimate;
  dpm::PendingComm next = dpm::iaccept(port.name());
  for (int stops = 0; !stops;) {
    do {
      estimate.refine();
    } while (!next.test());
    dpm::Comm client = next.get();
    next = dpm::iaccept(port.name());
    // A client that dies must not take the server with it.
    MPI_Comm_set_errhandler(client, MPI_ERRORS_RETURN);
    MPI_Sendrecv(&estimate, 2, MPI_DOUBLE, 0, 0, &stops, 1, MPI_INT, 0, 0, client, MPI_STATUS_IGNORE);
  }
}

void ask(int stops) {
  dpm::Comm server = dpm::connect(dpm::lookup(service, dpm::Info{{"timeout", "30"}}));
  Estimate estimate;
  MPI_Sendrecv(&stops, 1, MPI_INT, 0, 0, &estimate, 2, MPI_DOUBLE, 0, 0, server, MPI_STATUS_IGNORE);
  std::printf("pi is %.10f after %.0f terms\n", estimate.value, estimate.terms);
}

}  // namespace

int main(int argc, char** argv) {
  MPI_Init(&argc, &argv);
  if (argc == 1) {
    serve();
  } else {
    ask(argv[1] == std::string("stop"));
  }
  return MPI_Finalize();
}
