#include "comm/engine/message.hpp"

#include "comm/engine/engine.hpp"
#include "comm/transport/recycler.hpp"

namespace libdpm::comm {

/// A large payload in memory of our own. A receive may match it while it is still on its way.
class Message::Spool final : public Shipment {
 public:
  explicit Spool(std::size_t size) : memory_(std::make_unique_for_overwrite<std::byte[]>(size)) {
    buffer = Buffer(memory_.get(), size);
  }

  void shipped(const Error* error) override {
    const std::shared_ptr<Spool> alive = std::move(while_filling);
    if (error != nullptr) error_ = *error;
    if (waiting_ != nullptr) deliver_to(*waiting_);
  }

  void deliver_to(Operation& receive) {
    waiting_ = &receive;
    if (while_filling) return;
    if (!error_) receive.buffer.copy_from(buffer);
    receive.shipped(error_ ? &*error_ : nullptr);
  }

  std::shared_ptr<Spool> while_filling;

 private:
  std::unique_ptr<std::byte[]> memory_;
  std::optional<Error> error_;
  Operation* waiting_ = nullptr;
};

namespace {

constinit Recycler<sizeof(Message)> recycler;

}  // namespace

void* Message::operator new(std::size_t) { return recycler.take(); }
void Message::operator delete(void* block) { recycler.give_back(block); }

Message::Message(Peer& sender, const Header& header, const Envelope& addressed, Payload&& payload)
    : job_(sender.job.shared_from_this()),
      sender_(sender),
      sequence_(header.sequence),
      kind_(header.kind),
      size_(payload.size),
      bytes_(payload.bytes.data(), payload.bytes.data() + payload.bytes.size()),
      rendezvous_(std::move(payload.rendezvous)) {
  envelope = addressed;
}

Message::~Message() {
  if (kind_ == PacketKind::synchronous_message) engine().notify(sender_, PacketKind::ack, sequence_);
  if (rendezvous_) engine().network().helper().notice_work();
}

void Message::spool() {
  if (!rendezvous_) return;
  spool_ = std::make_shared<Spool>(size_);
  spool_->while_filling = spool_;
  if (engine().network().fetch(*job_, std::move(rendezvous_), size_, *spool_)) spool_->shipped(nullptr);
}

namespace {

void record_size(Operation& receive, std::size_t size) {
  receive.outcome.size = std::min(size, receive.buffer.size());
  if (size <= receive.buffer.size()) return;
  receive.outcome.error = std::make_unique<Error>(
      Failure::truncate, fmt::format("a message of {} bytes does not fit a buffer of {}", size, receive.buffer.size()));
}

}  // namespace

void Message::deliver_to(Operation& receive) {
  if (spool_) {
    record_size(receive, size_);
    return spool_->deliver_to(receive);
  }
  const Header header{.sequence = sequence_, .kind = std::exchange(kind_, PacketKind::message)};
  deliver(sender_, header, {{bytes_.data(), bytes_.size()}, std::move(rendezvous_), size_}, receive);
}

void Message::deliver(Peer& sender, const Header& header, Payload&& payload, Operation& receive) {
  if (header.kind != PacketKind::message || payload.rendezvous || payload.size > receive.buffer.size()) [[unlikely]]
    return deliver_with_care(sender, header, std::move(payload), receive);
  receive.outcome.size = payload.size;
  receive.buffer.unpack(0, payload.bytes);
  receive.step();
}

[[gnu::noinline]] void Message::deliver_with_care(Peer& sender, const Header& header, Payload&& payload,
                                                  Operation& receive) {
  record_size(receive, payload.size);
  if (header.kind == PacketKind::synchronous_message) {
    receive.context_->note_traffic(sender);
    engine().notify(sender, PacketKind::ack, header.sequence);
  } else if (header.kind == PacketKind::spoilt_message) {
    receive.fail({Failure::other, "a member of the communicator has failed or finalized without taking part"});
  }
  if (!payload.rendezvous) {
    receive.buffer.unpack(0, payload.bytes.first(receive.outcome.size));
  } else if (!sender.job.is_running()) {
    receive.fail(sender.job.error());
  } else if (!engine().network().fetch(sender.job, std::move(payload.rendezvous), payload.size, receive)) {
    return;
  }
  receive.step();
}

}  // namespace libdpm::comm
