#include "rte/inspect/reporter.hpp"

#include "rte/base/codec.hpp"
#include "rte/base/log.hpp"
#include "rte/net/channel.hpp"
#include "rte/net/socket.hpp"

namespace libdpm::rte {

ProcessReport read_report(ByteView frame) { return decode<ProcessReport>(frame); }

std::string reporter_socket_prefix() { return fmt::format("dpm-process-{}-", geteuid()); }

Reporter::Reporter(Loop& loop, ProcessName self, int job_size, std::function<std::vector<PortReport>()> list_ports) {
  const auto answer = [&loop, job_size, list_ports = std::move(list_ports)](Descriptor caller) {
    if (!is_same_user(caller.get())) return;
    try {
      Channel channel(loop, std::move(caller), nullptr, nullptr);
      channel.send(encode(ProcessReport{job_size, list_ports(), Waiting::calls()}));
      channel.finish();
    } catch (const Error& error) {
      trace("cannot answer dpm ps: {}", error.what());
    }
  };
  try {
    Descriptor socket =
        listen_locally(fmt::format("{}{}-{}", reporter_socket_prefix(), to_string(self.job), self.rank));
    if (socket) listener_.emplace(loop, std::move(socket), answer);
  } catch (const Error& error) {
    trace("cannot listen for dpm ps: {}", error.what());
  }
}

}  // namespace libdpm::rte
