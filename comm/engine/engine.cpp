#include "comm/engine/engine.hpp"

#include "rte/base/codec.hpp"

namespace libdpm::comm {
namespace {

/// A packet that owns its payload and itself.
class Notice final : public Shipment {
 public:
  explicit Notice(Bytes content) : content_(std::move(content)) { buffer = Buffer(content_.data(), content_.size()); }
  void shipped(const Error*) override { delete this; }

 private:
  Bytes content_;
};

}  // namespace

Engine::Engine(ProcessName self) : network_(monitor_, self, *this) {
  listeners.mail[static_cast<int>(Topic::directory)] = [this](Peer&, ByteView content) {
    directory_.take_mail(content);
  };
}

void Engine::start(ProcessName self, int job_size) {
  std::unique_ptr<Engine> engine(new Engine(self));
  engine->reporter_.emplace(engine->network_.helper().loop(), self, job_size, [&started = *engine] {
    const Locked locked(started.monitor_);
    return started.listeners.list_ports ? started.listeners.list_ports() : std::vector<rte::PortReport>();
  });
  // Nobody can call before this process has given its address out, which is after this returns.
  engine->network_.start();
  instance_ = engine.release();
}

void Engine::stop() {
  network_.stop();
  reporter_.reset();
}

ContextId Engine::new_context_id() {
  const std::uint64_t serial = next_serial_++;
  return {self().job, self().rank, static_cast<std::uint32_t>(serial >> 32), static_cast<std::uint32_t>(serial)};
}

[[gnu::noinline]] const std::shared_ptr<Context>& Engine::context(ContextId id) {
  std::shared_ptr<Context>& context = contexts_[id];
  if (!context) context = std::make_shared<Context>(id);
  return context;
}

std::shared_ptr<Context> Engine::open_context(ContextId id, Membership membership) {
  std::shared_ptr<Context> opened = context(id);
  opened->open(std::move(membership));
  return opened;
}

void Engine::forget(ContextId id) {
  ++era_;
  contexts_.erase(id);
}

Context& Engine::context_of(Peer& sender) {
  if (sender.context_in == nullptr || sender.context_era != era_) [[unlikely]] {
    sender.context_in = context(sender.route_in.context()).get();
    sender.context_era = era_;
  }
  return *sender.context_in;
}

void Engine::notify(Peer& peer, PacketKind kind, std::uint32_t tag, const Route* route, Bytes content) {
  if (!peer.job.is_running()) return;
  auto* notice = new Notice(std::move(content));
  notice->header.kind = kind;
  notice->header.tag = static_cast<std::int32_t>(tag);
  if (network_.send(peer, *notice, route)) notice->shipped(nullptr);
}

void Engine::flush(Peer& peer, PacketKind kind, Operation& operation) {
  operation.begin(nullptr, Operation::Role::send, &peer);
  if (peer.job.is_running()) {
    expect_answer(peer, operation);
    notify(peer, kind, 0);
  }
  operation.step();
}

void Engine::expect_answer(Peer& peer, Operation& operation) {
  ++operation.steps_left_;
  peer.awaiting_answer.emplace(peer.next_out, &operation);
}

[[gnu::flatten]] void Engine::deliver(Peer& peer, const Header& header, Payload&& payload) {
  if (header.kind > PacketKind::spoilt_message) [[unlikely]]
    return take_control(peer, header, payload.bytes);
  context_of(peer).arrive(peer, header, std::move(payload));
}

[[gnu::noinline]] void Engine::take_control(Peer& peer, const Header& header, ByteView content) {
  switch (header.kind) {
    case PacketKind::withdrawal: {
      const auto known = contexts_.find(peer.route_in.context());
      const bool in_time = known != contexts_.end() && known->second->withdraw(peer, header.tag);
      return notify(peer, in_time ? PacketKind::withdrawn : PacketKind::ack, header.sequence);
    }
    case PacketKind::leaving:
      peer.has_left = true;
      for (const auto& [id, context] : contexts_) context->peer_left(peer);
      monitor_.announce();
      [[fallthrough]];
    case PacketKind::flush:
      return notify(peer, PacketKind::ack, header.sequence);
    case PacketKind::ack:
    case PacketKind::withdrawn:
      return take_answer(peer, header);
    case PacketKind::subtree_retired:
    case PacketKind::job_retired:
    case PacketKind::all_retired:
      return context_of(peer).hear_retirement(peer, header.kind);
    default:
      break;
  }
  try {
    if (header.kind == PacketKind::called_off) {
      return context_of(peer).call_off(header.tag, rte::decode<Error>(content));
    }
    const bool is_known = header.kind == PacketKind::mail && header.tag >= 0 &&
                          header.tag < static_cast<int>(Topic::count) && listeners.mail[header.tag];
    if (!is_known) fail(Failure::other, "it sent a packet of an unknown kind");
    listeners.mail[header.tag](peer, content);
    monitor_.announce();
  } catch (const Error& error) {
    network_.end(peer.job, Job::State::failed, error.what());
  }
}

void Engine::take_answer(Peer& peer, const Header& header) {
  const auto node = peer.awaiting_answer.extract(header.tag);
  if (!node) return;
  if (header.kind == PacketKind::withdrawn) node.mapped()->outcome.cancelled = true;
  node.mapped()->step();
}

void Engine::job_ended(Job& job) {
  for (const auto& listener : listeners.job_ended) listener(job);
  if (job.state == Job::State::failed) ++failed_jobs_;
  const Error error = job.error();
  for (auto& [rank, peer] : job.peers) {
    for (const auto& [sequence, operation] : std::exchange(peer.awaiting_answer, {})) operation->shipped(&error);
  }
  for (const auto& [id, context] : contexts_) context->job_ended(job);
  era_ += std::erase_if(contexts_, [](const auto& entry) { return entry.second->is_abandoned(); });
}

void Engine::linked(Peer& peer) {
  if (is_leaving_) notify(peer, PacketKind::leaving, 0);
}

}  // namespace libdpm::comm
