#include "comm/transport/fabric.hpp"

#include <filesystem>

#include "comm/data/buffer.hpp"
#include "comm/transport/ucx.hpp"

namespace libdpm::comm {
namespace {

struct Tuning {
  const char* name;
  const char* value;
};

// The host may share the UCX library, so nothing is configured through the environment.
constexpr Tuning everywhere[] = {
    // Sockets and the process manager tell of dead peers, and sooner.
    {"KEEPALIVE_INTERVAL", "inf"},
    {"MEMTYPE_CACHE", "n"},
    // Some of these belong to transports that the machine may lack.
    {"WARN_INVALID_CONFIG", "n"},
};

constexpr Tuning on_this_host[] = {
    {"TLS", "posix,cma"},
    // Unless endpoints handle errors, a rendezvous from a dead sender aborts the receiver. These two let shared
    // memory and single-copy transfers serve such endpoints.
    {"MM_ERROR_HANDLING", "y"},
    {"MEMORY_INVALIDATE", "y"},
    // Both ends must agree on it, and UCX's default differs by version. A reader frees half of the queue at a time, so
    // this lets a burst of 64 messages through.
    {"MM_FIFO_SIZE", "128"},
    // The queue needs 129 buffers. The default of 512 makes a worker take 9 ms and 4 MiB, nearly four times as much.
    {"MM_RX_BUFS_GROW", "136"},
    // Of one cross-memory copy. The default of 512 KiB costs a large message 4%.
    {"SCOPY_SEG_SIZE", "4m"},
};

/// That interface and every RDMA port. Left to itself, UCX takes any interface for TCP, even a container bridge that
/// leads nowhere.
std::string devices_beside(const std::string& interface) {
  using Folder = std::filesystem::directory_iterator;
  std::string devices = interface;
  std::error_code none_there;
  for (const auto& card : Folder("/sys/class/infiniband", none_there)) {
    for (const auto& port : Folder(card.path() / "ports", none_there)) {
      devices += fmt::format(",{}:{}", card.path().filename().native(), port.path().filename().native());
    }
  }
  return devices;
}

ucp_context* start_context(const std::string& interface) {
  ucp_config_t* raw = nullptr;
  check_ucx(UCX(ucp_config_read)(nullptr, nullptr, &raw), "read its settings");
  const std::unique_ptr<ucp_config_t, void (*)(ucp_config_t*)> config(raw, UCX(ucp_config_release));
  const auto apply = [&](Tuning tuning) { UCX(ucp_config_modify)(raw, tuning.name, tuning.value); };
  std::ranges::for_each(everywhere, apply);
  if (interface.empty()) {
    std::ranges::for_each(on_this_host, apply);
  } else {
    // Containers on one machine may look as if they shared memory.
    if (std::getenv("UCX_TLS") == nullptr) apply({"TLS", "^sm"});
    if (std::getenv("UCX_NET_DEVICES") == nullptr) apply({"NET_DEVICES", devices_beside(interface).c_str()});
  }

  const ucp_params_t parameters{.field_mask = UCP_PARAM_FIELD_FEATURES | UCP_PARAM_FIELD_MT_WORKERS_SHARED,
                                .features = UCP_FEATURE_AM | UCP_FEATURE_WAKEUP,
                                .mt_workers_shared = 1};
  ucp_context* context = nullptr;
  check_ucx(UCX(ucp_init_version)(UCP_API_MAJOR, UCP_API_MINOR, &parameters, raw, &context), "start");
  return context;
}

/// What UCX keeps while it packs or unpacks.
struct Cursor {
  const Buffer& buffer;
  /// Of the whole message, which a receiving buffer may be too small for.
  std::size_t size;
};

constexpr ucp_generic_dt_ops_t buffer_operations{
    .start_pack = [](void*, const void* buffer, std::size_t size) -> void* {
      return new Cursor{*static_cast<const Buffer*>(buffer), size};
    },
    .start_unpack = [](void*, void* buffer, std::size_t size) -> void* {
      return new Cursor{*static_cast<const Buffer*>(buffer), size};
    },
    .packed_size = [](void* cursor) { return static_cast<Cursor*>(cursor)->size; },
    .pack =
        [](void* cursor, std::size_t offset, void* out, std::size_t room) {
          const Buffer& buffer = static_cast<Cursor*>(cursor)->buffer;
          const std::size_t size = std::min(room, buffer.size() - offset);
          buffer.pack(offset, {static_cast<std::byte*>(out), size});
          return size;
        },
    .unpack =
        [](void* cursor, std::size_t offset, const void* in, std::size_t size) {
          const Buffer& buffer = static_cast<Cursor*>(cursor)->buffer;
          if (offset < buffer.size()) {
            buffer.unpack(offset, {static_cast<const std::byte*>(in), std::min(size, buffer.size() - offset)});
          }
          return UCS_OK;
        },
    .finish = [](void* cursor) { delete static_cast<Cursor*>(cursor); },
};

}  // namespace

Fabric::Fabric(const std::string& interface) : context_(start_context(interface), UCX(ucp_cleanup)) {
  check_ucx(UCX(ucp_dt_create_generic)(&buffer_operations, nullptr, &buffer_datatype_), "make a datatype");
}

Fabric::~Fabric() { UCX(ucp_dt_destroy)(buffer_datatype_); }

}  // namespace libdpm::comm
