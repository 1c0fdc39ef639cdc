// How a window's ranks find its memory and choose its backend.

#include <algorithm>

#include "comm/run/steps.hpp"
#include "comm/window/active_message_backend.hpp"
#include "comm/window/shared_memory_backend.hpp"
#include "comm/window/window.hpp"
#include "rte/base/log.hpp"
#include "rte/net/address.hpp"

namespace libdpm::comm::rma {
namespace {

bool allocates(Flavor flavor) { return flavor == Flavor::allocate || flavor == Flavor::shared; }

}  // namespace

struct Window::Offer {
  WindowArguments arguments;
  rte::HostId host{};
  pid_t process = 0;
  /// Something for the others to try to read.
  Extent sample;
};

Window::Window(CommunicatorPtr communicator, const WindowArguments& arguments)
    : members_(std::move(communicator)), flavor_(arguments.flavor), epochs_(members_.size()) {
  const std::vector<Offer> offers =
      gather_from_all(members_.shape(), members_.scope(),
                      Offer{arguments, rte::this_host(), getpid(), {address_of(&flavor_), sizeof flavor_}});
  const auto all = [&](auto&& holds) { return std::ranges::all_of(offers, holds); };
  if (!all([&](const Offer& offer) { return offer.arguments.flavor == flavor_; })) {
    fail(Failure::rma_flavor, "the ranks have called different functions to make the window");
  }
  for (const auto& [asked, host, process, sample] : offers) {
    parts_.push_back({address_of(asked.base), asked.size, asked.unit});
  }
  parts_[members_.rank()].is_mapped = true;

  const bool is_on_one_host = all([](const Offer& offer) { return offer.host == rte::this_host(); });
  if (flavor_ == Flavor::shared) {
    if (!is_on_one_host) fail(Failure::rma_shared, "the ranks are on several hosts, so they cannot share memory");
    open_directly(offers);
  } else if (is_on_one_host && all([](const Offer& offer) { return offer.arguments.allows_direct_access; })) {
    try {
      open_directly(offers);
    } catch (const Error& error) {
      if (error.failure() == Failure::no_memory) throw;
      rte::trace("a window uses messages: {}", error.what());
    }
  }
  if (!is_direct()) open_served(arguments);
}

// The shared memory has the ranks' states, and then the parts if the window allocates them.
void Window::open_directly(const std::vector<Offer>& offers) {
  std::vector<pid_t> processes;
  std::vector<std::size_t> offsets;
  std::size_t size = round_up_to_pages(offers.size() * sizeof(SharedMemoryBackend::RankState));
  if (allocates(flavor_)) {
    const bool has_gaps = flavor_ == Flavor::allocate ||
                          std::ranges::all_of(offers, [](const Offer& offer) { return offer.arguments.allows_gaps; });
    for (const Part& part : parts_) {
      offsets.push_back(size);
      if (__builtin_add_overflow(size, has_gaps ? round_up_to_pages(part.size) : part.size, &size)) {
        fail(Failure::no_memory, "the ranks' sizes add up to more than memory can hold");
      }
    }
  } else {
    for (const Offer& offer : offers) processes.push_back(offer.process);
    members_.all_try([&] {
      Flavor sample{};
      for (int rank = 0; rank < members_.size(); ++rank) {
        RemoteMemory{rank, processes[rank]}.read(offers[rank].sample, &sample);
      }
    });
  }
  memory_ = Mapping::shared_by(members_, size);
  for (std::size_t rank = 0; rank < offsets.size(); ++rank) {
    parts_[rank].base = address_of(memory_.data() + offsets[rank]);
    parts_[rank].is_mapped = true;
  }
  auto direct = std::make_unique<SharedMemoryBackend>(
      members_, reinterpret_cast<SharedMemoryBackend::RankState*>(memory_.data()), std::move(processes));
  direct_ = direct.get();
  backend_ = std::move(direct);
}

void Window::open_served(const WindowArguments& arguments) {
  if (allocates(flavor_)) {
    members_.all_try([&] { memory_ = Mapping::of_own(arguments.size); });
    const std::vector<std::uint64_t> bases =
        gather_from_all(members_.shape(), members_.scope(), address_of(memory_.data()));
    for (int rank = 0; rank < members_.size(); ++rank) parts_[rank].base = bases[rank];
  }
  backend_ = std::make_unique<ActiveMessageBackend>(members_);
}

}  // namespace libdpm::comm::rma
