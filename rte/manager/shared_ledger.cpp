#include "rte/manager/shared_ledger.hpp"

#include <deque>
#include <list>

#include "rte/base/log.hpp"
#include "rte/base/settings.hpp"
#include "rte/manager/ledger_protocol.hpp"
#include "rte/net/acceptor.hpp"
#include "rte/net/dial.hpp"
#include "rte/remote/shim_protocol.hpp"

namespace libdpm::rte {
namespace {

/// Holds the coordinator's address and secret, in the form of a shim's invitation.
constexpr const char* coordinator_variable = "DPM_TREE_LEDGER";
constexpr const char* coordinator_service = "libdpm's count of slots";

}  // namespace

class SharedLedger::Keeper {
 public:
  Keeper(Loop& loop, Ledger& ledger)
      : ledger_(ledger),
        acceptor_(loop, [this](std::unique_ptr<Channel> channel, ByteView frame) { admit(std::move(channel), frame); }),
        patience_(loop) {}

  std::string address() const { return shim::to_text({acceptor_.address(), secret_}); }

  void in_turn(Callback place) {
    turns_.push_back({.place = std::move(place)});
    give_turns();
  }

 private:
  struct Member {
    std::unique_ptr<Channel> channel;
    Tally spawned;
  };

  /// A member's, or else this manager's own.
  struct Turn {
    Member* member = nullptr;
    Callback place;
  };

  void admit(std::unique_ptr<Channel> channel, ByteView frame) {
    const ledger::Message message = ledger::read_message(frame);
    const auto* join = std::get_if<ledger::Join>(&message);
    if (join == nullptr || join->secret != secret_) return;
    Member* member = &members_.emplace_back(Member{std::move(channel)});
    member->channel->trust();
    member->channel->redirect([this, member](ByteView next) { receive(*member, ledger::read_message(next)); },
                              [this, member](const std::string&) { drop(member); });
  }

  void receive(Member& member, ledger::Message message) {
    if (auto* report = std::get_if<ledger::Report>(&message)) {
      member.spawned = std::move(report->spawned);
      ledger_.learn({.added = report->added, .spawned = held_by_members()});
      if (report->ends_turn && placing_ == &member) placing_ = nullptr;
    } else {
      turns_.push_back({&member});
    }
    give_turns();
  }

  void drop(const Member* member) {
    std::erase_if(turns_, [&](const Turn& turn) { return turn.member == member; });
    if (placing_ == member) placing_ = nullptr;
    members_.remove_if([&](const Member& other) { return &other == member; });
    ledger_.learn({.spawned = held_by_members()});
    give_turns();
  }

  Tally held_by_members(const Member* except = nullptr, Tally sum = {}) const {
    for (const Member& member : members_) {
      if (&member == except) continue;
      for (const auto& [host, ranks] : member.spawned) sum[host] += ranks;
    }
    return sum;
  }

  void give_turns() {
    while (placing_ == nullptr && !turns_.empty()) {
      const Turn turn = std::move(turns_.front());
      turns_.pop_front();
      if (turn.member == nullptr) {
        turn.place();
        continue;
      }
      Account account = ledger_.account(false);
      account.spawned = held_by_members(turn.member, std::move(account.spawned));
      placing_ = turn.member;
      placing_->channel->send(ledger::to_frame(account));
      patience_.start(settings::link_timeout.seconds(), [this] {
        if (placing_ != nullptr) drop(placing_);
      });
    }
  }

  Ledger& ledger_;
  const Secret secret_ = Secret::generate();
  Acceptor acceptor_;
  std::list<Member> members_;
  std::deque<Turn> turns_;
  Member* placing_ = nullptr;
  Timer patience_;
};

class SharedLedger::Follower {
 public:
  Follower(Loop& loop, Ledger& ledger, std::string address)
      : ledger_(ledger), address_(std::move(address)), patience_(loop) {
    const shim::Invitation coordinator = shim::read_invitation(address_);
    dial_.emplace(
        loop, coordinator.manager, settings::link_timeout.seconds(),
        [this, secret = coordinator.secret](std::unique_ptr<Channel> channel) { join(std::move(channel), secret); },
        [this](const std::string& reason) { give_up(reason); });
  }

  const std::string& address() const { return address_; }
  bool has_given_up() const { return !dial_; }

  void in_turn(Callback place) {
    waiting_.push_back(std::move(place));
    if (channel_ && waiting_.size() == 1) ask();
  }

  void report(bool ends_turn) {
    if (!channel_) return;
    Account own = ledger_.account(false);
    if (!ends_turn) own.added.clear();  // the coordinator may have newer ones
    channel_->send(ledger::to_frame(ledger::Report{std::move(own.spawned), std::move(own.added), ends_turn}));
  }

 private:
  void join(std::unique_ptr<Channel> channel, const Secret& secret) {
    channel_ = std::move(channel);
    channel_->redirect([this](ByteView frame) { take_turn(ledger::read_message(frame)); },
                       [this](const std::string& reason) { give_up(reason); });
    channel_->send(ledger::to_frame(ledger::Join{secret}));
    report(false);
    if (!waiting_.empty()) ask();
  }

  void ask() {
    channel_->send(ledger::to_frame(ledger::Ask{}));
    // The coordinator may itself be waiting that long for another.
    patience_.start(2 * settings::link_timeout.seconds(), [this] { give_up("it does not answer"); });
  }

  void take_turn(const ledger::Message& message) {
    const auto* others = std::get_if<Account>(&message);
    if (others == nullptr) fail(Failure::other, "it speaks out of turn");
    patience_.cancel();
    ledger_.learn(*others);
    place_all();
    report(true);
  }

  void place_all() {
    for (const Callback& place : std::exchange(waiting_, {})) place();
  }

  void give_up(const std::string& reason) {
    trace("counting slots alone, without the tree's other managers: {}", reason);
    patience_.cancel();
    channel_.reset();
    dial_.reset();
    ledger_.learn({});
    place_all();
  }

  Ledger& ledger_;
  std::string address_;
  std::optional<Dial> dial_;
  std::unique_ptr<Channel> channel_;
  std::vector<Callback> waiting_;
  Timer patience_;
};

SharedLedger::SharedLedger(Loop& loop, JobId tree, Ledger& ledger) : loop_(loop), ledger_(ledger), names_(tree) {
  ledger_.observe([this] {
    if (follower_) follower_->report(false);
  });
}

SharedLedger::~SharedLedger() { ledger_.observe(nullptr); }

void SharedLedger::find_coordinator(JobOrder& order) {
  const auto inherited = order.environment.extract(coordinator_variable);
  if (coordinator_ || (follower_ && !follower_->has_given_up())) return;
  try {
    // A job that a rank starts by other means than a spawn has the variable too, but is a tree of its own.
    if (inherited && order.spec.allocation.is_descendant) {
      follow(inherited.mapped());
    } else if (order.spec.allocation.has_other_requesters && !lacks_name_folder_) {
      meet_by_name();
    }
  } catch (const Error& error) {
    lacks_name_folder_ = true;
    trace("counting slots alone, without the tree's other managers: {}", error.what());
  }
}

void SharedLedger::follow(const std::string& address) {
  if (!follower_ || follower_->address() != address) follower_ = std::make_unique<Follower>(loop_, ledger_, address);
}

void SharedLedger::meet_by_name() {
  const Info scope{{"range", "nspace"}};
  auto coordinator = std::make_unique<Keeper>(loop_, ledger_);
  try {
    names_.publish(coordinator_service, coordinator->address(), scope);
    coordinator_ = std::move(coordinator);
  } catch (const Error&) {
    const std::optional<std::string> address = names_.find(coordinator_service, scope);
    if (!address) throw;
    follow(*address);
  }
}

void SharedLedger::in_turn(Callback place) {
  if (coordinator_) return coordinator_->in_turn(std::move(place));
  if (follower_ && !follower_->has_given_up()) return follower_->in_turn(std::move(place));
  place();
}

void SharedLedger::pass_on(Environment& environment) {
  const bool follows = follower_ && !follower_->has_given_up();
  if (!follows && !coordinator_) coordinator_ = std::make_unique<Keeper>(loop_, ledger_);
  environment[coordinator_variable] = follows ? follower_->address() : coordinator_->address();
}

}  // namespace libdpm::rte
