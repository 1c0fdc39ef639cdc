#pragma once

#include <boost/container/static_vector.hpp>

#include <array>
#include <memory>
#include <span>

#include "api/collective/arrays.hpp"
#include "comm/data/layout.hpp"
#include "comm/run/collective.hpp"

namespace libdpm::api {

/// The blocking collectives that last ran on a communicator. Programs repeat theirs, and to plan a small one costs as
/// much as to run it.
class RecentPlans {
 public:
  /// All that a plan depends on: the call, its arguments, and what it read of the arrays among those.
  class Call {
   public:
    Call() = default;
    /// The arrays report to this object, which stays where it is until the plan has been made.
    template <class... Arguments>
    explicit Call(const void* kind, Arguments&... arguments)
        : words_{word(kind), comm::datatype_era(), word(arguments)...} {
      (watch(arguments), ...);
    }

    /// Once the plan has been made.
    void copy_arrays() {
      for (const auto& [start, size] : arrays_) contents_.insert(contents_.end(), start, start + size);
    }

    template <class... Arguments>
    [[gnu::always_inline]] bool matches(const void* kind, const Arguments&... arguments) const {
      const std::uintptr_t* next = words_.data();
      return *next++ == word(kind) && *next++ == comm::datatype_era() && ((*next++ == word(arguments)) && ...) &&
             (!(std::is_base_of_v<plan::Array, Arguments> || ...) || are_arrays_unchanged());
    }

   private:
    struct Watched {
      const char* start;
      std::size_t size;
    };

    static std::uintptr_t word(const void* pointer) { return reinterpret_cast<std::uintptr_t>(pointer); }
    static std::uintptr_t word(long long number) { return number; }
    static std::uintptr_t word(const plan::Array& array) { return array.identity(); }

    template <class Argument>
    void watch(Argument& argument) {
      if constexpr (std::is_base_of_v<plan::Array, Argument>) {
        arrays_.push_back({static_cast<const char*>(argument.data()), 0});
        argument.report_reads(arrays_.back().size);
      }
    }

    [[gnu::always_inline]] bool are_arrays_unchanged() const {
      const char* copy = contents_.data();
      for (const auto& [start, size] : arrays_) {
        // Among a few ranks, a call of memcmp would take longer.
        for (std::size_t offset = 0; offset < size; offset += sizeof(int), copy += sizeof(int)) {
          if (std::memcmp(start + offset, copy, sizeof(int)) != 0) return false;
        }
      }
      return true;
    }

    std::array<std::uintptr_t, 10> words_{};
    boost::container::static_vector<Watched, 6> arrays_;
    std::vector<char> contents_;
  };

  struct Plan {
    Call call;
    std::unique_ptr<comm::Collective> collective;
    bool does_nothing = false;
    /// The one that followed it last time.
    Plan* successor = this;
  };

  /// Null unless the call is the one that followed the latest last time, as it is in a loop.
  [[gnu::always_inline]] const Plan* expected(const void* kind, const auto&... arguments) {
    Plan* const plan = latest_->successor;
    return plan->call.matches(kind, arguments...) ? latest_ = plan : nullptr;
  }

  /// Null unless the call is known.
  const Plan* find(const void* kind, const auto&... arguments) {
    for (Plan& plan : std::span(plans_).first(std::min(added_, plans_.size()))) {
      if (plan.call.matches(kind, arguments...)) return go_on_to(plan);
    }
    return nullptr;
  }

  void keep(Call call, std::unique_ptr<comm::Collective> collective) {
    Plan& plan = *go_on_to(plans_[added_++ % plans_.size()]);
    plan.call = std::move(call);
    plan.does_nothing = collective->schedule().does_nothing();
    plan.collective = std::move(collective);
  }

 private:
  Plan* go_on_to(Plan& plan) { return latest_ = latest_->successor = &plan; }

  std::array<Plan, 32> plans_;
  Plan* latest_ = plans_.data();
  std::size_t added_ = 0;
};

}  // namespace libdpm::api
