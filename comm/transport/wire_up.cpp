// The part of the Switchboard that decides how a packet travels, and starts UCX between two processes.

#include "comm/transport/switchboard.hpp"
#include "rte/base/log.hpp"
#include "rte/net/socket.hpp"

namespace libdpm::comm {
namespace {

// A message takes some 50 us on a link, and starting UCX some 3 ms. This many cover a worker that gets one task and
// returns one result, and keep what a slow reader can pile up small.
constexpr int link_message_allowance = 8;
// The kernel of a stopped peer must have room for them all. Else TCP gives up on it, as on a silent host.
constexpr std::size_t link_message_size = 8192;

bool is_message(const Shipment& shipment) { return shipment.header.kind <= PacketKind::spoilt_message; }

bool needs_ucx(const Peer& peer, const Shipment& shipment) {
  if (shipment.is_rendezvous) return true;
  return is_message(shipment) &&
         (peer.messages_on_link == link_message_allowance || shipment.buffer.size() > link_message_size);
}

}  // namespace

void Switchboard::send_backlog(Peer& peer, std::unique_lock<Monitor>& lock) {
  if (peer.link == nullptr) return;
  HookedList<Shipment> for_ucx;
  while (!peer.backlog.empty()) {
    Shipment& shipment = peer.backlog.front();
    peer.backlog.pop_front();
    if (peer.endpoint != nullptr) {
      if (network_.send_by_ucx(peer, shipment)) shipment.shipped(nullptr);
    } else if (needs_ucx(peer, shipment)) {
      for_ucx.push_back(shipment);
    } else {
      send_on_link(peer, shipment);
    }
  }
  peer.backlog.swap(for_ucx);
  if (!peer.backlog.empty()) wire_up(peer, nullptr, lock);
}

void Switchboard::send_on_link(Peer& peer, Shipment& shipment) {
  const ByteView header = std::as_bytes(std::span(&shipment.header, 1)).first(shipment.header_size);
  link::Packet packet{Bytes(header.begin(), header.end()), Bytes(shipment.buffer.size())};
  shipment.buffer.pack(0, packet.payload);
  peer.link->send(std::move(packet));
  if (is_message(shipment)) ++peer.messages_on_link;
  shipment.shipped(nullptr);
}

void Switchboard::wire_up(Peer& peer, const Bytes* their_address, std::unique_lock<Monitor>& lock) {
  if (peer.job.verdict || peer.link == nullptr) return;
  try {
    Worker& worker = worker_for(peer, lock);
    if (!std::exchange(peer.has_our_worker_address, true)) peer.link->send(link::WorkerAddress{worker.address()});
    if (their_address == nullptr) return;
    peer.endpoint = worker.connect(*their_address);
    peer.worker = &worker;
  } catch (const Error& error) {
    return network_.suspect(peer.job, error.what());
  }
  rte::trace("UCX is up with {}", to_string(peer.name));
  network_.helper().notice_work();
  send_backlog(peer, lock);
}

Worker& Switchboard::worker_for(Peer& peer, std::unique_lock<Monitor>& lock) {
  const bool is_near = peer.job.contacts.at(peer.name.rank).address.host == own_.address.host;
  const Reach reach = is_near ? Reach::this_host : Reach::other_hosts;
  std::shared_ptr<Worker>& slot = peer.job.workers[static_cast<int>(reach)];
  if (slot) return *slot;

  // This takes milliseconds, so other traffic goes on. Jobs end and links close only on this thread.
  std::shared_ptr<Worker> worker;
  std::exception_ptr problem;
  lock.unlock();
  try {
    const std::string interface = is_near ? "" : rte::interface_of(peer.link->channel_->socket());
    std::shared_ptr<Fabric>& fabric = fabrics_[interface];
    if (!fabric) fabric = std::make_shared<Fabric>(interface);
    worker = std::make_shared<Worker>(fabric, peer.job);
  } catch (const Error&) {
    problem = std::current_exception();
  }
  lock.lock();
  if (problem) std::rethrow_exception(problem);
  network_.helper().add(*worker);
  slot = std::move(worker);
  return *slot;
}

}  // namespace libdpm::comm
