#include "comm/transport/ucx_context.hpp"

#include <fmt/ranges.h>

#include <set>

#include "rte/net/socket.hpp"
#include "rte/net/transport_choice.hpp"
#include "rte/workarounds/ucx.hpp"

namespace libdpm::comm {
namespace {

std::string tcp_devices() {
  std::set<std::string> names;
  // An interface's further addresses may have labels.
  for (const auto& [name, ip] : rte::chosen_interfaces()) names.insert(name.substr(0, name.find(':')));
  return fmt::format("{}", fmt::join(names, ","));
}

}  // namespace

// The native MPI may share the library. So nothing is set through the environment, and nothing is set that UCX keeps
// for the whole process, such as MEMTYPE_CACHE.
UcxContext start_ucx_context() {
  ucp_config_t* raw = nullptr;
  check_ucx(UCX(ucp_config_read)(nullptr, nullptr, &raw), "read its settings");
  const std::unique_ptr<ucp_config_t, void (*)(ucp_config_t*)> config(raw, UCX(ucp_config_release));
  const auto set = [&](const char* name, const std::string& value) {
    if (std::getenv(fmt::format("UCX_{}", name).c_str()) == nullptr) UCX(ucp_config_modify)(raw, name, value.c_str());
  };
  // The link tells of a dead peer, and sooner.
  set("KEEPALIVE_INTERVAL", "inf");
  // UCX's shared-memory queue has many writers, and one that is killed blocks it for ever.
  set("TLS", "^sm");
  const std::vector<std::string> ports = rte::rdma_ports();
  set("NET_DEVICES", ports.empty() ? tcp_devices() : fmt::format("{}", fmt::join(ports, ",")));
  if (ports.empty()) {
    for (const auto& [name, value] : rte::ucx_workarounds::tcp_settings) set(name, value);
  }

  const ucp_params_t parameters{.field_mask = UCP_PARAM_FIELD_FEATURES,
                                .features = UCP_FEATURE_AM | UCP_FEATURE_RMA | UCP_FEATURE_WAKEUP};
  ucp_context* context = nullptr;
  check_ucx(UCX(ucp_init_version)(UCP_API_MAJOR, UCP_API_MINOR, &parameters, raw, &context), "start");
  return {context, UCX(ucp_cleanup)};
}

UcxWorker start_ucx_worker(const UcxContext& context) {
  const ucp_worker_params_t parameters{.field_mask = UCP_WORKER_PARAM_FIELD_THREAD_MODE,
                                       .thread_mode = UCS_THREAD_MODE_SERIALIZED};
  ucp_worker* worker = nullptr;
  check_ucx(UCX(ucp_worker_create)(context.get(), &parameters, &worker), "make a worker");
  return {worker, UCX(ucp_worker_destroy)};
}

}  // namespace libdpm::comm
