#include "comm/io/keeper.hpp"

#include <deque>
#include <list>

#include "comm/run/steps.hpp"

namespace libdpm::comm {
namespace {

/// Its traffic fails as soon as any member's job does, so nobody waits for a lock whose holder is dead.
constexpr Lane lane = Lane::collective;
constexpr int keeping_rank = 0;

}  // namespace

struct Keeper::Errand {
  enum class Kind : std::int64_t { advance, move, lock, unlock } kind;
  std::int64_t amount;
};

class Keeper::Server final : private Operation::Observer, private Chore {
 public:
  Server(Context& context, Tags tags) : context_(context), tags_(tags) {
    inbox_.observer = this;
    inbox_.buffer = buffer_over(errand_);
    const Locked locked(engine().monitor());
    listen();
  }

  ~Server() {
    {
      const Locked locked(engine().monitor());
      context_.cancel(inbox_);
    }
    wait_until([this] {
      const Locked locked(engine().monitor());
      forget_sent_answers();
      return inbox_.is_done() && answers_.empty();
    });
  }

 private:
  struct Answer {
    Operation operation;
    std::int64_t value = 0;
  };

  void listen() { context_.receive(inbox_, {lane, any, tags_.errand}); }

  void completed(Operation& inbox) override {
    if (!inbox.outcome.cancelled && !inbox.outcome.error) engine().monitor().schedule(*this);
  }

  void run() override {
    const int asker = inbox_.outcome.source;
    switch (errand_.kind) {
      case Errand::Kind::advance:
        answer(asker, tags_.position, std::exchange(position_, position_ + errand_.amount));
        break;
      case Errand::Kind::move:
        answer(asker, tags_.position, position_ = errand_.amount);
        break;
      case Errand::Kind::lock:
        queue_.push_back(asker);
        if (queue_.size() == 1) answer(asker, tags_.grant, 0);
        break;
      case Errand::Kind::unlock:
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
    context_.send(answer.operation, lane, rank, tag, PacketKind::message);
  }

  void forget_sent_answers() {
    answers_.remove_if([](const Answer& answer) { return answer.operation.is_done(); });
  }

  Context& context_;
  const Tags tags_;
  Errand errand_{};
  Operation inbox_;
  std::list<Answer> answers_;
  std::int64_t position_ = 0;
  /// The first holds the lock.
  std::deque<int> queue_;
};

Keeper::Keeper(Communicator& communicator)
    : context_(communicator.context()),
      tags_{communicator.next_scope().tag, communicator.next_scope().tag, communicator.next_scope().tag} {
  if (communicator.rank() == keeping_rank) server_ = std::make_unique<Server>(context_, tags_);
}

Keeper::~Keeper() = default;

std::int64_t Keeper::advance(std::int64_t distance) { return ask({Errand::Kind::advance, distance}, tags_.position); }
void Keeper::move_to(std::int64_t position) { ask({Errand::Kind::move, position}, tags_.position); }
void Keeper::lock() { ask({Errand::Kind::lock, 0}, tags_.grant); }
void Keeper::unlock() { ask({Errand::Kind::unlock, 0}, std::nullopt); }

std::int64_t Keeper::ask(const Errand& errand, std::optional<int> answer_tag) {
  std::int64_t answer = 0;
  Operation out, in;
  out.buffer = buffer_over(errand);
  in.buffer = buffer_over(answer);
  {
    const Locked locked(engine().monitor());
    if (answer_tag) context_.receive(in, {lane, keeping_rank, *answer_tag});
    context_.send(out, lane, keeping_rank, tags_.errand, PacketKind::message);
  }
  wait_until([&] { return out.is_done() && in.is_done(); });
  for (const Operation* operation : {&out, &in}) {
    if (operation->outcome.error) throw Error(*operation->outcome.error);
  }
  return answer;
}

}  // namespace libdpm::comm
