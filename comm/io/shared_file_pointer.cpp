#include "comm/io/shared_file_pointer.hpp"

#include <deque>
#include <list>

#include "comm/run/steps.hpp"

namespace libdpm::comm {
namespace {

/// Its traffic fails as soon as any member's job does, so nobody waits for a lock whose holder is dead.
constexpr TrafficClass traffic_class = TrafficClass::collective;
constexpr int server_rank = 0;

}  // namespace

struct SharedFilePointer::Request {
  enum class Kind : std::int64_t { advance, move, lock, unlock } kind;
  std::int64_t amount;
};

class SharedFilePointer::Server final : private Operation::Observer, private DeferredCall {
 public:
  Server(Context& context, Tags tags) : context_(context), tags_(tags) {
    inbox_.observer = this;
    inbox_.buffer = buffer_over(request_);
    const Locked locked(context_.engine().progress_lock());
    listen();
  }

  ~Server() {
    {
      const Locked locked(context_.engine().progress_lock());
      context_.cancel(inbox_);
    }
    wait_until(context_.engine(), [this] {
      const Locked locked(context_.engine().progress_lock());
      forget_sent_answers();
      return inbox_.is_done() && answers_.empty();
    });
  }

 private:
  struct Answer {
    Operation operation;
    std::int64_t value = 0;
  };

  void listen() { context_.receive(inbox_, {traffic_class, any, tags_.request}); }

  void completed(Operation& inbox) override {
    if (!inbox.outcome.cancelled && !inbox.outcome.error) context_.engine().progress_lock().schedule(*this);
  }

  void run() override {
    const int asker = inbox_.outcome.source;
    switch (request_.kind) {
      case Request::Kind::advance:
        answer(asker, tags_.position, std::exchange(position_, position_ + request_.amount));
        break;
      case Request::Kind::move:
        answer(asker, tags_.position, position_ = request_.amount);
        break;
      case Request::Kind::lock:
        queue_.push_back(asker);
        if (queue_.size() == 1) answer(asker, tags_.grant, 0);
        break;
      case Request::Kind::unlock:
        queue_.pop_front();
        if (!queue_.empty()) answer(queue_.front(), tags_.grant, 0);
    }
    listen();
  }

  void answer(int rank, int tag, std::int64_t value) {
    forget_sent_answers();
    Answer& answer = answers_.emplace_back();
    answer.value = value;
    answer.operation.buffer = buffer_over(answer.value);
    context_.send(answer.operation, traffic_class, rank, tag, PacketKind::message);
  }

  void forget_sent_answers() {
    answers_.remove_if([](const Answer& answer) { return answer.operation.is_done(); });
  }

  Context& context_;
  const Tags tags_;
  Request request_{};
  Operation inbox_;
  std::list<Answer> answers_;
  std::int64_t position_ = 0;
  /// The first holds the lock.
  std::deque<int> queue_;
};

SharedFilePointer::SharedFilePointer(Communicator& communicator)
    : context_(communicator.context()),
      tags_{communicator.next_scope().tag, communicator.next_scope().tag, communicator.next_scope().tag} {
  if (communicator.rank() == server_rank) server_ = std::make_unique<Server>(context_, tags_);
}

SharedFilePointer::~SharedFilePointer() = default;

std::int64_t SharedFilePointer::advance(std::int64_t distance) {
  return ask({Request::Kind::advance, distance}, tags_.position);
}
void SharedFilePointer::move_to(std::int64_t position) { ask({Request::Kind::move, position}, tags_.position); }
void SharedFilePointer::lock() { ask({Request::Kind::lock, 0}, tags_.grant); }
void SharedFilePointer::unlock() { ask({Request::Kind::unlock, 0}, std::nullopt); }

std::int64_t SharedFilePointer::ask(const Request& request, std::optional<int> answer_tag) {
  std::int64_t answer = 0;
  Operation out, in;
  out.buffer = buffer_over(request);
  in.buffer = buffer_over(answer);
  {
    const Locked locked(context_.engine().progress_lock());
    if (answer_tag) context_.receive(in, {traffic_class, server_rank, *answer_tag});
    context_.send(out, traffic_class, server_rank, tags_.request, PacketKind::message);
  }
  wait_until(context_.engine(), [&] { return out.is_done() && in.is_done(); });
  for (const Operation* operation : {&out, &in}) {
    if (operation->outcome.error) throw Error(*operation->outcome.error);
  }
  return answer;
}

}  // namespace libdpm::comm
