#include "comm/window/epochs.hpp"
#include "comm/window/lock_queue.hpp"
#include "comm/window/mailbox.hpp"
#include "comm/window/regions.hpp"
#include "comm/window/shared_lock.hpp"
#include "support/errors.hpp"
#include "support/random_types.hpp"

using namespace libdpm;
using namespace libdpm::comm;
using namespace libdpm::comm::rma;

namespace {

void check_refused(std::string_view words, auto&& action) { check_fails(Failure::rma_sync, words, action); }

using Origins = std::vector<int>;

Origins origins(const std::vector<LockQueue::Claim>& claims) {
  Origins all;
  for (const LockQueue::Claim& claim : claims) all.push_back(claim.origin);
  return all;
}

LockQueue::Claim reader(int origin, bool may_overtake = false) { return {origin, 0, false, may_overtake}; }
LockQueue::Claim writer(int origin) { return {origin, 0, true, false}; }

Place bytes_at(std::uint64_t address, std::size_t size) {
  return {address, static_cast<std::int64_t>(size), layout_of(MPI_BYTE), size};
}

}  // namespace

TEST_CASE("a fence opens an epoch only if an access follows") {
  Epochs epochs(2);
  check_refused("no epoch", [&] { epochs.access(0); });
  epochs.fence(true);
  epochs.check_closed();
  epochs.lock(1, Hold::shared);
  epochs.unlock(1);
  check_refused("no epoch", [&] { epochs.access(0); });

  epochs.fence(true);
  epochs.access(0);
  check_refused("MPI_Win_fence", [&] { epochs.lock(1, Hold::shared); });
  check_refused("MPI_Win_fence", [&] { epochs.post(); });
  check_refused("MPI_Win_fence", [&] { epochs.check_closed(); });
  check_refused("locked no rank", [&] { epochs.check_passive(); });
  epochs.fence(false);
  check_refused("no epoch", [&] { epochs.access(0); });
}

TEST_CASE("a lock opens an epoch to its target alone") {
  Epochs epochs(3);
  epochs.lock(0, Hold::exclusive);
  epochs.lock(2, Hold::unchecked);
  epochs.access(2);
  check_refused("not locked rank 1", [&] { epochs.access(1); });
  check_refused("already", [&] { epochs.lock(0, Hold::shared); });
  check_refused("MPI_Win_lock opened", [&] { epochs.lock_all(Hold::shared); });
  check_refused("MPI_Win_lock opened", [&] { epochs.fence(true); });
  check_refused("MPI_Win_lock_all", [&] { epochs.unlock_all(); });
  CHECK(epochs.hold_on(0) == Hold::exclusive);
  epochs.unlock(0);
  check_refused("rank 0", [&] { epochs.unlock(0); });
  check_refused("MPI_Win_lock opened", [&] { epochs.check_closed(); });
  epochs.unlock(2);

  epochs.lock_all(Hold::shared);
  epochs.access(1);
  epochs.check_passive(1);
  check_refused("rank 1", [&] { epochs.unlock(1); });
  check_refused("MPI_Win_lock_all opened", [&] { epochs.lock(1, Hold::shared); });
  epochs.unlock_all();
  epochs.check_closed();
}

TEST_CASE("access and exposure epochs open and close apart") {
  Epochs epochs(3);
  check_refused("MPI_Win_start", [&] { epochs.complete(); });
  check_refused("MPI_Win_post", [&] { epochs.check_posted(); });
  epochs.post();
  epochs.start({2, 0});
  check_refused("MPI_Win_post opened", [&] { epochs.post(); });
  check_refused("MPI_Win_start opened", [&] { epochs.start({1}); });
  epochs.access(2);
  check_refused("not in the group", [&] { epochs.access(1); });
  CHECK(epochs.complete() == std::vector{2, 0});
  epochs.start({1});
  check_refused("not in the group", [&] { epochs.access(2); });
  epochs.complete();
  check_refused("MPI_Win_post opened", [&] { epochs.fence(true); });
  epochs.end_exposure();
  epochs.check_closed();
}

TEST_CASE("readers share a lock, but do not starve a writer") {
  LockQueue lock;
  CHECK(origins(lock.claim(reader(0))) == Origins{0});
  CHECK(origins(lock.claim(reader(1))) == Origins{1});
  CHECK(lock.claim(writer(2)).empty());
  CHECK(lock.claim(reader(3)).empty());
  CHECK(lock.claim(reader(4)).empty());
  CHECK(lock.release().empty());
  CHECK(origins(lock.release()) == Origins{2});
  CHECK(origins(lock.release()) == Origins{3, 4});
}

TEST_CASE("a reader that holds other locks waits only for holders") {
  LockQueue lock;
  lock.claim(reader(0));
  lock.claim(writer(1));
  CHECK(origins(lock.claim(reader(2, true))) == Origins{2});
  lock.release();
  CHECK(origins(lock.release()) == Origins{1});
  CHECK(lock.claim(reader(2, true)).empty());
  CHECK(origins(lock.release()) == Origins{2});
}

TEST_CASE("a lock in shared memory admits one writer or many readers") {
  SharedLock lock{};
  REQUIRE((lock.try_shared() && lock.try_shared()));
  lock.release_shared();
  CHECK(!lock.try_exclusive());
  lock.release_shared();
  REQUIRE(lock.try_exclusive());
  CHECK((!lock.try_shared() && !lock.try_exclusive()));
  lock.release_exclusive();
  CHECK(lock.try_shared());
}

TEST_CASE("an offer at a mailbox is either served or withdrawn") {
  Mailbox mailbox{};
  std::int64_t cell = 5, operand = 2, old = 0;
  const auto offer = [&] {
    return mailbox.offer({address_of(&cell), 8}, {Operator::sum, Element::int64}, Buffer(&operand, 8), true);
  };
  REQUIRE(offer());
  CHECK(!offer());
  CHECK(mailbox.withdraw());
  CHECK((!mailbox.serve() && cell == 5));

  REQUIRE(offer());
  CHECK((!mailbox.is_done() && mailbox.serve() && !mailbox.withdraw() && mailbox.is_done()));
  mailbox.collect(Buffer(&old, 8));
  CHECK((cell == 7 && old == 5 && !mailbox.serve()));
}

TEST_CASE("attached regions may touch, but not overlap") {
  Regions regions;
  regions.attach({200, 100});
  regions.attach({100, 100});
  regions.attach({150, 0});
  regions.attach({400, 8});
  check_fails(Failure::rma_attach, "overlaps", [&] { regions.attach({299, 2}); });
  CHECK(regions.cover(bytes_at(100, 200)));
  CHECK(regions.cover(bytes_at(160, 8)));
  CHECK(!regions.cover(bytes_at(99, 2)));
  CHECK(!regions.cover(bytes_at(290, 111)));
  CHECK(!regions.cover(bytes_at(UINT64_MAX, 102)));

  MPI_Datatype apart;
  MPI_Type_create_hvector(2, 8, 300, MPI_BYTE, &apart);
  MPI_Type_commit(&apart);
  CHECK(regions.cover({100, 1, layout_of(apart), 16}));
  CHECK(!regions.cover({101, 1, layout_of(apart), 16}));
  MPI_Type_free(&apart);

  check_fails(Failure::rma_range, "no memory", [&] { regions.detach(101); });
  regions.detach(100);
  CHECK(!regions.cover(bytes_at(160, 8)));
}

TEST_CASE("the portions of a place are its bytes in order, in whole elements and within their limits") {
  Dice dice(8);
  for (int round = 0; round < 500; ++round) {
    RandomTypes types(dice);
    const MPI_Datatype type = types.any();
    const Layout& layout = layout_of(type);
    if (layout.size() == 0) continue;
    const int count = 1 + dice.below(5);
    Region memory(type, count, round);
    const Place place{address_of(memory.base()), count, layout, static_cast<std::size_t>(count * layout.size())};
    const std::size_t element_size = layout.element() == Element::mixed ? 1 : layout.element_size();
    const PortionLimits limits{16U + dice.below(100), 2U + dice.below(5), element_size};
    Bytes expected(place.size), gathered;
    place.buffer().pack(0, expected);
    for_each_portion(place, limits, [&](const Portion& portion) {
      REQUIRE(portion.position == gathered.size());
      REQUIRE((portion.size > 0 && portion.size <= limits.size && portion.size % element_size == 0));
      REQUIRE(portion.extents.size() <= limits.extents);
      gathered.resize(portion.position + portion.size);
      portion.gather(gathered.data() + portion.position);
    });
    REQUIRE(gathered == expected);
  }
}
