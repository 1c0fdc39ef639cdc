#pragma once

#include <cstdint>
#include <memory>
#include <string>

struct ucp_context;

namespace libdpm::comm {

enum class Reach { this_host, other_hosts };

/// A UCX context. The one for this host has shared memory alone, and so starts without probing any network.
class Fabric {
 public:
  /// For the other hosts that are reached through that interface, or for this host if it is empty.
  explicit Fabric(const std::string& interface);
  Fabric(const Fabric&) = delete;
  ~Fabric();

  ucp_context* context() const { return context_.get(); }

  /// The UCX datatype whose "buffer" is a Buffer object, counted in bytes. Bytes past the end of the Buffer are
  /// dropped, which is how a message is truncated.
  std::uint64_t buffer_datatype() const { return buffer_datatype_; }

 private:
  std::unique_ptr<ucp_context, void (*)(ucp_context*)> context_;
  std::uint64_t buffer_datatype_ = 0;
};

}  // namespace libdpm::comm
