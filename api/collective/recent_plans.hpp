#pragma once

#include <array>
#include <memory>

#include "comm/data/layout.hpp"
#include "comm/run/collective.hpp"

namespace libdpm::api {

/// The blocking collectives that last ran on a communicator. Programs repeat theirs, and to plan a small one costs as
/// much as to run it.
class RecentPlans {
 public:
  /// A call whose arguments are all plain values.
  class Call {
   public:
    Call() = default;
    template <class... Arguments>
    explicit Call(const void* kind, Arguments... arguments)
        : digest_((word(kind) + ... + word(arguments))), words_{word(kind), comm::datatype_era(), word(arguments)...} {}

    bool operator==(const Call&) const = default;

   private:
    static std::uintptr_t word(const void* pointer) { return reinterpret_cast<std::uintptr_t>(pointer); }
    static std::uintptr_t word(long long number) { return number; }

    /// Tells most calls apart in one comparison.
    std::uintptr_t digest_ = 0;
    std::array<std::uintptr_t, 9> words_{};
  };

  /// Runs the call's Collective, which `make` gives unless it is known.
  void perform(const Call& call, const comm::Scope& scope, auto&& make) {
    for (Entry& entry : entries_) {
      if (entry.call == call) return entry.collective->perform(scope);
    }
    std::unique_ptr<comm::Collective> collective = make();
    collective->perform(scope);
    if (collective->schedule().is_light()) entries_[added_++ % entries_.size()] = {call, std::move(collective)};
  }

 private:
  struct Entry {
    Call call;
    std::unique_ptr<comm::Collective> collective;
  };

  std::array<Entry, 8> entries_;
  std::size_t added_ = 0;
};

}  // namespace libdpm::api
