// A connection's life cycle: how its one link comes about, and how it goes.

#include "comm/connection/connection.hpp"

#include "rte/base/overloaded.hpp"

namespace libdpm::comm {
namespace {

/// A crowded listener drops callers that are slow to speak. A dead one refuses the next call outright.
constexpr int most_calls_cut_off = 8;

/// A worker that gets one task and returns one result is done before a faster transport would have paid off.
constexpr int messages_before_upgrade = 8;

}  // namespace

bool Connection::is_dormant() const {
  const bool has_calls = is_dialling_ || calling_ || rival_;
  return !has_calls && (state_ == State::ended || (state_ == State::disconnected && is_quiet()));
}

bool Connection::is_quiet() const {
  return urgent_.empty() && ordered_.empty() && unanswered_.empty() && fetching_.empty() && early_.empty() &&
         is_flushed();
}

void Connection::reconsider() {
  if (state_ > State::connecting || is_dialling_ || calling_ || is_unreachable_) return;
  is_dialling_ = owner_.wants_link() || !is_quiet();
  state_ = is_dialling_ ? State::connecting : State::disconnected;
  if (is_dialling_) owner_.dial();
}

void Connection::dialled(LinkPtr link) {
  is_dialling_ = false;
  calling_ = std::move(link);
  calling_->listen(*this);
}

void Connection::dial_failed(const std::string& reason) {
  is_dialling_ = false;
  call_ended(reason, true);
}

void Connection::dial_postponed(const Error& error) {
  is_dialling_ = false;
  if (state_ != State::connecting) return;
  state_ = State::disconnected;
  HookedList<TransferDescriptor> failing;
  for (auto next = ordered_.begin(); next != ordered_.end();) {
    TransferDescriptor& transfer = *next++;
    const PacketKind kind = transfer.header.kind;
    if (kind != PacketKind::message && kind != PacketKind::synchronous_message) continue;
    transfer.unlink();
    failing.push_back(transfer);
  }
  while (!failing.empty()) pop_front(failing).transferred(&error);
}

void Connection::call_ended(const std::string& reason, bool is_final) {
  calling_.reset();
  if (state_ == State::connecting && !rival_ && is_final) is_unreachable_ = owner_.give_up_call(reason);
  settle_rival();
}

void Connection::accepted(LinkPtr link) {
  rival_ = std::move(link);
  rival_->listen(*this);
  settle_rival();
}

// The one with priority keeps the other's call waiting until its own is answered, as that may yet fail. A call that has
// not got as far as its Hello is simply dropped.
void Connection::settle_rival() {
  if (!rival_) return reconsider();
  if (state_ == State::closing || (state_ == State::connecting && calling_ && has_priority_)) return;
  LinkPtr link = std::move(rival_);
  if (state_ == State::open) return send_frame(*link, link::Duplicate{});
  if (state_ > State::open) return refuse(std::move(link), "its process has given this job up for dead");
  send_frame(*link, owner_.welcome());
  establish(std::move(link));
}

void Connection::open_at_once(LinkPtr link) {
  link->listen(*this);
  establish(std::move(link));
}

void Connection::establish(LinkPtr link) {
  link_ = std::move(link);
  out_ = link_.get();
  state_ = State::open;
  is_unreachable_ = false;
  calls_cut_off_ = 0;
  sent_ = received_ = 0;
  route_out_ = route_in_ = {};
  terms_ = owner_.terms();
  flow_.reset(terms_.credit_window);
  if (!ordered_.empty() && ordered_.back().header.kind == PacketKind::leaving) flow_.ignore_limits();
  upgrade_ = {.messages_left = terms_.transport == rte::TransportKind::socket ? -1 : messages_before_upgrade};
  owner_.linked();
  send_queued();
}

void Connection::send_frame(const link::Frame& frame) {
  if (link_) send_frame(*link_, frame);
}

void Connection::send_frame(Link& link, const link::Frame& frame, std::vector<rte::Descriptor> descriptors) {
  const Bytes bytes = link::encode(frame);
  const Header header{.size = static_cast<std::uint32_t>(bytes.size()), .kind = PacketKind::link_frame};
  link.write(header, {bytes.data(), bytes.size()}, std::move(descriptors));
}

void Connection::take_frame(Endpoint& from, ByteView bytes) {
  const bool answers_call = &from == calling_.get();
  try {
    const link::Frame frame = link::decode(bytes);
    if (answers_call) return take_answer_to_call(frame);
    if (&from != link_.get()) fail(Failure::other, "it spoke out of turn");
    const auto is_current = [this](const auto& step) { return step.attempt == upgrade_.attempt; };
    std::visit(Overloaded{
                   [&](const link::TransportOffer& offer) {
                     if (is_current(offer)) take_offer(offer);
                   },
                   [&](const link::TransportReady& ready) {
                     if (!is_current(ready) || !upgrade_.is_connected) return;
                     upgrade_.is_ready = true;
                     owner_.trace(fmt::format("packets go by {}", to_string(terms_.transport)));
                     resume();
                   },
                   [&](const link::TransportFailed& failed) {
                     if (is_current(failed)) fall_back("the peer says: " + failed.reason, false);
                   },
                   [&](const link::CloseRequest& request) { take_close_request(request); },
                   [&](const link::CloseAnswer& answer) {
                     if (state_ == State::closing) finish_closing(answer.agrees);
                   },
                   [&](const auto&) { owner_.take_frame(frame); },
               },
               frame);
  } catch (const Error& error) {
    answers_call ? call_ended(error.what(), true) : lose(error.what());
  }
}

void Connection::take_answer_to_call(const link::Frame& frame) {
  if (const auto* refusal = std::get_if<link::Refusal>(&frame)) fail(Failure::other, "{}", refusal->reason);
  if (std::holds_alternative<link::Duplicate>(frame) || state_ != State::connecting) return call_ended("", false);
  if (!std::holds_alternative<link::Welcome>(frame)) fail(Failure::other, "it did not answer with a welcome");
  owner_.take_frame(frame);
  establish(std::move(calling_));
  settle_rival();
}

void Connection::closed(Endpoint& endpoint, const std::string& reason) {
  if (&endpoint == fast_.get()) return fall_back(reason, true);
  if (&endpoint == calling_.get()) return call_ended(reason, ++calls_cut_off_ >= most_calls_cut_off);
  if (&endpoint == rival_.get()) return rival_.reset();
  lose(reason);
}

bool Connection::close_if_idle() {
  if (state_ != State::open || calling_ || !is_quiet()) return false;
  state_ = State::closing;
  out_ = nullptr;
  close_request_ = {sent_, received_};
  send_frame(close_request_);
  return true;
}

void Connection::take_close_request(const link::CloseRequest& request) {
  const auto matches = [&](const link::CloseRequest& own) {
    return request.sent == own.received && request.received == own.sent;
  };
  if (state_ == State::closing) {
    finish_closing(matches(close_request_));
  } else {
    const bool agrees = matches({sent_, received_}) && is_quiet() && !calling_ && !owner_.is_in_use();
    send_frame(link::CloseAnswer{agrees});
    if (agrees) finish_closing(true);
  }
  // Whoever has been asked in vain asks in its turn, once it is idle.
  owner_.may_be_idle();
}

void Connection::finish_closing(bool is_agreed) {
  if (is_agreed) {
    owner_.trace("the link is closed");
    drop_link();
    state_ = State::disconnected;
    owner_.may_be_idle();
  } else {
    state_ = State::open;
    resume();
  }
  settle_rival();
}

void Connection::resume() {
  if (state_ != State::open) return;
  out_ = upgrade_.is_ready ? static_cast<Endpoint*>(fast_.get()) : link_.get();
  send_queued();
}

void Connection::drop_link() {
  out_ = nullptr;
  fast_.reset();
  link_.reset();
  retained_.clear();
  flow_.unlink();
}

// The fast endpoint stays for drain(): it may hold the peer's last messages.
void Connection::lose(const std::string& reason) {
  if (state_ >= State::lost) return;
  state_ = State::lost;
  out_ = nullptr;
  link_.reset();
  owner_.lost(reason);
}

void Connection::drain() {
  if (link_) link_->drain();
  if (fast_) fast_->drain();
}

void Connection::end(const Error& error) {
  state_ = State::ended;
  drop_link();
  calling_.reset();
  rival_.reset();
  early_.clear();
  streaming_.clear();
  for (auto* transfers : {&unanswered_, &fetching_}) {
    for (const auto& [sequence, transfer] : std::exchange(*transfers, {})) transfer->transferred(&error);
  }
  for (auto* queue : {&urgent_, &ordered_}) {
    while (!queue->empty()) pop_front(*queue).transferred(&error);
  }
}

}  // namespace libdpm::comm
