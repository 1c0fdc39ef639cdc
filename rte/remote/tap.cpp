#include "rte/remote/tap.hpp"

#include <cerrno>

namespace libdpm::rte {

Tap::Tap(Loop& loop, Descriptor pipe, std::size_t piece_size, Drawn drawn)
    : pipe_(std::move(pipe)), watch_(loop, pipe_.get()), piece_size_(piece_size), drawn_(std::move(drawn)) {
  watch_.when_readable([this] { draw(); });
}

void Tap::draw() {
  if (dry_) return;
  std::string piece(piece_size_, '\0');
  const ssize_t size = ::read(pipe_.get(), piece.data(), piece.size());
  if (size < 0 && (errno == EAGAIN || errno == EINTR)) return watch_.when_readable([this] { draw(); });
  piece.resize(std::max<ssize_t>(size, 0));
  dry_ = piece.empty();
  drawn_(std::move(piece));
}

}  // namespace libdpm::rte
