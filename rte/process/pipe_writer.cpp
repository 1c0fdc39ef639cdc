#include "rte/process/pipe_writer.hpp"

#include <cerrno>

namespace libdpm::rte {

void PipeWriter::write(std::string piece, Callback taken) {
  if (::write(pipe_.get(), piece.data(), piece.size()) >= 0 || errno != EAGAIN) return taken();
  watch_.when_writable([this, piece = std::move(piece), taken = std::move(taken)] { write(piece, taken); });
}

}  // namespace libdpm::rte
