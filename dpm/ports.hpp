#pragma once

#include <functional>
#include <map>
#include <memory>

#include "dpm/exchange.hpp"
#include "rte/base/info.hpp"

namespace libdpm::dpm {

/// Asked while a root waits at a port. Gives the error to fail with once the wait should end.
using Interruption = std::function<std::optional<Error>()>;

/// This process's ports, and its visits to any process's. Any thread of the program's may call it, without the lock.
class Ports {
 public:
  explicit Ports(comm::ProgressEngine& engine);

  /// Returns the port's name. The keys `ip_address` and `ip_port` have it listen there too.
  std::string open(const Info& info = {});
  void close(std::string_view name);
  void close_all();

  /// Offers a side at a port, and waits to be paired. It gives up when `interruption`, if there is one, says so.
  /// A pairing that was made first still stands.
  comm::Task<comm::Meeting> meet(std::string name, Role role, comm::MemberList side, Interruption interruption);

 private:
  class Visit;

  struct Listening {
    rte::Secret port;
    std::shared_ptr<const rte::Address> address;
  };

  void take_mail(comm::Peer& sender, ByteView content);
  void post(ProcessName to, const Mail& mail);
  void send(Exchange::Replies replies);

  comm::ProgressEngine& engine_;
  Exchange exchange_;
  /// Of the ports that were opened with an address of their own.
  std::list<Listening> listening_;
  /// By the number of their offer.
  std::map<std::uint64_t, Visit*> visits_;
  std::uint64_t offers_ = 0;
};

}  // namespace libdpm::dpm
