#include "rte/process/pipe_reader.hpp"

#include <cerrno>

namespace libdpm::rte {

PipeReader::PipeReader(Loop& loop, Descriptor pipe, std::size_t piece_size, OnRead on_read)
    : pipe_(make_nonblocking(std::move(pipe))),
      watch_(loop, pipe_.get()),
      piece_size_(piece_size),
      on_read_(std::move(on_read)) {
  watch_.when_readable([this] { read_next(); });
}

void PipeReader::read_next() {
  if (is_at_end_) return;
  std::string piece(piece_size_, '\0');
  const ssize_t size = ::read(pipe_.get(), piece.data(), piece.size());
  if (size < 0 && (errno == EAGAIN || errno == EINTR)) return watch_.when_readable([this] { read_next(); });
  piece.resize(std::max<ssize_t>(size, 0));
  is_at_end_ = piece.empty();
  on_read_(std::move(piece));
}

}  // namespace libdpm::rte
