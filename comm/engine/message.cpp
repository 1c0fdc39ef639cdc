#include "comm/engine/message.hpp"

#include <malloc.h>

#include "comm/engine/progress_engine.hpp"
#include "rte/base/memory.hpp"

namespace libdpm::comm {

/// A rendezvous payload in memory of our own. A receive may match it while it is still on its way.
class Message::Spool final : public TransferDescriptor {
 public:
  explicit Spool(std::size_t size) : memory_(std::make_unique_for_overwrite<std::byte[]>(size)) {
    buffer = Buffer(memory_.get(), size);
  }

  void transferred(const Error* error) override {
    const std::shared_ptr<Spool> alive = std::move(while_filling);
    if (error != nullptr) error_ = *error;
    if (waiting_ != nullptr) deliver_to(*waiting_);
  }

  void deliver_to(Operation& receive) {
    waiting_ = &receive;
    if (while_filling) return;
    if (error_) return receive.abandon(*error_);
    receive.buffer.copy_from(buffer);
    receive.complete();
  }

  std::shared_ptr<Spool> while_filling;

 private:
  std::unique_ptr<std::byte[]> memory_;
  std::optional<Error> error_;
  Operation* waiting_ = nullptr;
};

namespace {

/// The helper and the program's threads allocate from different arenas, each of which keeps what is freed. Without this
/// a flood would take the whole budget in each.
void trim_heap_in_flood(const ReceiveBudget& budget, std::size_t freed) {
  constexpr std::size_t interval = 4 << 20;
  static std::atomic<std::size_t> untrimmed = 0;
  if (budget.held() < interval || (untrimmed += freed) < interval) return;
  untrimmed = 0;
  malloc_trim(0);
}

}  // namespace

void* Message::operator new(std::size_t, ProgressEngine& engine) { return engine.message_memory().take(); }
void Message::operator delete(void* block, ProgressEngine& engine) { engine.message_memory().give_back(block); }

void Message::operator delete(Message* message, std::destroying_delete_t) {
  ProgressEngine& engine = ProgressEngine::of(message->sender());
  message->~Message();
  engine.message_memory().give_back(message);
}

static_assert(sizeof(Message) + 16 <= message_overhead, "malloc adds 16 bytes");

Message::Message(Peer& sender, const Header& header, const Envelope& addressed, ByteView payload)
    : sender_(&sender),
      sequence_(header.sequence),
      kind_(header.kind),
      flags_(header.flags),
      size_(Connection::message_size(header, payload)) {
  envelope = addressed;
  try {
    bytes_.assign(payload.data(), payload.data() + payload.size());
  } catch (const std::bad_alloc&) {
    is_lost_ = true;
  }
  sender.connection.flow_control().hold(footprint());
}

std::size_t Message::footprint() const {
  return message_overhead + bytes_.size() + (spool_ ? message_overhead + size_ : 0);
}

Message::~Message() {
  Deferred::unlink();
  if (is_unanswered()) sender_->connection.answer(sequence_);
  sender_->connection.flow_control().release(footprint());
  trim_heap_in_flood(sender_->network().budget(), footprint());
}

void Message::keep() {
  if (flags_ & Header::deferred) [[unlikely]]
    sender_->connection.flow_control().defer(*this);
}

void Message::spool() {
  Deferred::unlink();
  if (!(flags_ & Header::rendezvous) || spool_ || is_lost_ || !sender_->is_running()) return;
  const std::size_t earlier = footprint();
  try {
    spool_ = std::make_shared<Spool>(size_);
  } catch (const std::bad_alloc&) {
    return;
  }
  spool_->while_filling = spool_;
  Connection& connection = sender_->connection;
  connection.flow_control().hold(footprint() - earlier);
  if (connection.fetch(sequence_, {bytes_.data(), bytes_.size()}, *spool_)) spool_->transferred(nullptr);
}

void Message::withdraw() {
  sender_->connection.answer(sequence_, PacketKind::withdrawn);
  mark_answered();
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
  if (is_lost_) [[unlikely]]
    return receive.abandon(out_of_memory());
  if (spool_) {
    record_size(receive, size_);
    return spool_->deliver_to(receive);
  }
  const Header header{.sequence = sequence_, .kind = kind_, .flags = flags_};
  mark_answered();
  deliver(*sender_, header, {bytes_.data(), bytes_.size()}, receive);
}

void Message::deliver(Peer& sender, const Header& header, ByteView payload, Operation& receive) {
  if (header.kind != PacketKind::message || header.flags & Header::rendezvous || payload.size() > receive.buffer.size())
      [[unlikely]]
    return deliver_with_care(sender, header, payload, receive);
  receive.outcome.size = payload.size();
  receive.buffer.unpack(0, payload);
  receive.complete();
}

[[gnu::noinline]] void Message::deliver_with_care(Peer& sender, const Header& header, ByteView payload,
                                                  Operation& receive) {
  record_size(receive, Connection::message_size(header, payload));
  const bool is_synchronous = header.kind == PacketKind::synchronous_message;
  if (is_synchronous) receive.context_->note_traffic(sender);
  if (header.kind == PacketKind::flagged_message) {
    receive.fail({Failure::other, "a member of the communicator has failed or finalized without taking part"});
  }
  if (!(header.flags & Header::rendezvous)) {
    if (is_synchronous) sender.connection.answer(header.sequence);
    receive.buffer.unpack(0, payload.first(receive.outcome.size));
  } else if (!sender.is_running()) {
    receive.fail(sender.error());
  } else if (!sender.connection.fetch(header.sequence, payload, receive)) {
    return;
  }
  receive.complete();
}

}  // namespace libdpm::comm
