#include "rte/process/pipe_writer.hpp"

#include <doctest/doctest.h>

#include <climits>

#include "rte/process/pipe_reader.hpp"
#include "rte/process/process.hpp"

using namespace libdpm::rte;

// A write that blocked would never return, since the only reader starts later, on the same thread.
TEST_CASE("a write to a full pipe returns, and is finished once the pipe is read") {
  Loop loop;
  Pipe pipe = open_pipe();
  const int capacity = fcntl(pipe.writing.get(), F_GETPIPE_SZ);
  PipeWriter writer(loop, std::move(pipe.writing));
  int taken = 0;
  for (int written = 0; written <= capacity; written += PIPE_BUF)
    writer.write(std::string(PIPE_BUF, 'x'), [&] { taken += PIPE_BUF; });
  CHECK(taken == capacity);

  int received = 0;
  PipeReader reader(loop, std::move(pipe.reading), PIPE_BUF, [&](const std::string& piece) {
    received += piece.size();
    received < capacity + PIPE_BUF ? loop.post([&] { reader.read_next(); }) : loop.stop();
  });
  loop.run();
  CHECK(taken == capacity + PIPE_BUF);
}
