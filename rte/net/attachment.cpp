#include "rte/net/attachment.hpp"

#include <sys/socket.h>

#include <cassert>
#include <cstring>

namespace libdpm::rte {
namespace {

struct Envelope {
  Envelope(const std::byte* data, std::size_t size, std::size_t descriptors)
      : bytes{const_cast<std::byte*>(data), size} {
    message.msg_iov = &bytes;
    message.msg_iovlen = 1;
    message.msg_control = control;
    message.msg_controllen = CMSG_SPACE(descriptors * sizeof(int));
  }

  iovec bytes;
  msghdr message{};
  alignas(cmsghdr) char control[CMSG_SPACE(attachment_limit * sizeof(int))]{};
};

}  // namespace

ssize_t send_with_attachment(int socket, ByteView bytes, Attachments& waiting) {
  const std::vector<Descriptor>& batch = waiting.front();
  assert(!batch.empty() && batch.size() <= attachment_limit);
  // Each later batch needs a byte of its own to travel with.
  Envelope envelope(bytes.data(), waiting.size() > 1 ? 1 : bytes.size(), batch.size());
  cmsghdr* header = CMSG_FIRSTHDR(&envelope.message);
  header->cmsg_len = CMSG_LEN(batch.size() * sizeof(int));
  header->cmsg_level = SOL_SOCKET;
  header->cmsg_type = SCM_RIGHTS;
  for (std::size_t index = 0; index < batch.size(); ++index) {
    const int number = batch[index].get();
    std::memcpy(CMSG_DATA(header) + index * sizeof number, &number, sizeof number);
  }
  const ssize_t size = ::sendmsg(socket, &envelope.message, MSG_DONTWAIT | MSG_NOSIGNAL);
  if (size > 0) waiting.pop_front();
  return size;
}

ssize_t receive_with_attachment(int socket, std::span<std::byte> bytes, Attachments& arrived) {
  Envelope envelope(bytes.data(), bytes.size(), attachment_limit);
  const ssize_t size = ::recvmsg(socket, &envelope.message, MSG_DONTWAIT | MSG_CMSG_CLOEXEC);
  if (size <= 0) return size;
  const cmsghdr* header = CMSG_FIRSTHDR(&envelope.message);
  if (header == nullptr && (envelope.message.msg_flags & MSG_CTRUNC) == 0) return size;
  std::vector<Descriptor>& batch = arrived.emplace_back();
  for (std::size_t offset = 0; header != nullptr && CMSG_LEN(offset) < header->cmsg_len; offset += sizeof(int)) {
    int number = -1;
    std::memcpy(&number, CMSG_DATA(header) + offset, sizeof number);
    batch.emplace_back(number);
  }
  return size;
}

}  // namespace libdpm::rte
