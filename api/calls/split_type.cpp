// MPI_Comm_split_type on a spanning communicator.

#include "api/calls/constructors.hpp"
#include "api/entry/route.hpp"
#include "api/objects/info.hpp"
#include "comm/native/world.hpp"
#include "comm/run/steps.hpp"
#include "rte/net/address.hpp"
#include "rte/placement/locality.hpp"

namespace libdpm::api {
namespace {

using comm::Problem;
using rte::Level;

/// Nothing for a process that is left out.
using Colour = std::optional<std::int64_t>;

[[maybe_unused]] constexpr const char* resource_key = "mpi_hw_resource_type";

// Hosts and jobs have random numbers of 64 bits, so adding a small one makes none equal to another.

Colour colour_within(Level level) {
  const std::optional<int> object = rte::enclosing_object(level);
  return object ? Colour(static_cast<std::uint64_t>(rte::this_host()) + *object) : Colour();
}

[[maybe_unused]] Colour colour_of_job() { return static_cast<std::int64_t>(comm::world().self.job); }

[[maybe_unused]] Colour colour_of_its_own() {
  return static_cast<std::uint64_t>(comm::world().self.job) + 1 + comm::world().self.rank;
}

#ifdef OPEN_MPI
/// Open MPI's own types leave nobody out: a process that is not bound within one object stays alone.
std::optional<Colour> open_mpi_colour(int kind) {
  constexpr std::pair<int, Level> levels[]{
      {OMPI_COMM_TYPE_HWTHREAD, Level::hwthread}, {OMPI_COMM_TYPE_CORE, Level::core},
      {OMPI_COMM_TYPE_L1CACHE, Level::l1cache},   {OMPI_COMM_TYPE_L2CACHE, Level::l2cache},
      {OMPI_COMM_TYPE_L3CACHE, Level::l3cache},   {OMPI_COMM_TYPE_SOCKET, Level::package},
      {OMPI_COMM_TYPE_NUMA, Level::numa},         {OMPI_COMM_TYPE_BOARD, Level::node},
      {OMPI_COMM_TYPE_HOST, Level::node}};
  if (kind == OMPI_COMM_TYPE_CU || kind == OMPI_COMM_TYPE_CLUSTER) return Colour(0);
  const auto* known = std::ranges::find(levels, kind, &std::pair<int, Level>::first);
  if (known == std::end(levels)) return {};
  const Colour colour = colour_within(known->second);
  return colour ? colour : colour_of_its_own();
}
#endif

/// The standard leaves a process out if the type is missing or unknown.
[[maybe_unused]] Colour guided_colour(Info keys) {
  const std::optional<Level> level = rte::level_of_hardware(keys[resource_key]);
  return level ? colour_within(*level) : Colour();
}

Colour colour_for(int kind, [[maybe_unused]] MPI_Info info) {
  if (kind == MPI_UNDEFINED) return {};
  if (kind == MPI_COMM_TYPE_SHARED) return colour_within(Level::node);
#if MPI_VERSION >= 4 || OMPI_MAJOR_VERSION >= 5
  if (kind == MPI_COMM_TYPE_HW_GUIDED) return guided_colour(read_info(info));
#endif
#if MPI_VERSION * 10 + MPI_SUBVERSION >= 41
  if (kind == MPI_COMM_TYPE_RESOURCE_GUIDED) {
    Info keys = read_info(info);
    const std::string set = keys["mpi_pset_name"];
    return set == "mpi://WORLD" ? colour_of_job() : set == "mpi://SELF" ? colour_of_its_own() : guided_colour(keys);
  }
#endif
#ifdef OPEN_MPI
  if (const std::optional<Colour> colour = open_mpi_colour(kind)) return *colour;
#endif
  fail(Failure::argument, "{} is no split type", kind);
}

#if MPI_VERSION >= 4 || OMPI_MAJOR_VERSION >= 5
bool is_any(comm::Communicator& communicator, bool own) {
  std::uint8_t flag = own;
  comm::perform(comm::or_together(communicator.whole_shape(), comm::buffer_over(flag)),
                communicator.next_whole_scope());
  return flag != 0;
}

/// Splits at the coarsest level that parts any two members. If one member finds all in its part then all do, so they
/// go on to the next level together.
void split_unguided(Spanning& comm, int key, MPI_Info info, MPI_Comm* result) {
  comm::Communicator& whole = comm.communicator();
  std::string type;
  const auto split = [&](const Problem& problem) -> comm::CommunicatorPtr {
    for (const Level level : {Level::node, Level::package, Level::numa, Level::l3cache, Level::l2cache, Level::l1cache,
                              Level::core, Level::hwthread}) {
      const Colour colour = colour_within(level);
      comm::CommunicatorPtr part = comm::split(whole, colour, key, problem);
      type = fmt::format("hwloc://{}", rte::hardware_type_of(level));
      if (part && part->membership().everyone.size() == whole.membership().everyone.size()) continue;
      // Nobody is within an object of a level that the machine lacks.
      if (level == Level::node || is_any(whole, colour.has_value())) return part;
    }
    return nullptr;
  };
  construct(
      comm, result, [] {}, split);
  Spanning* made = Spanning::find(*result);
  if (made == nullptr) return;
  made->hints[resource_key] = type;
  if (info != MPI_INFO_NULL) NATIVE_CALL(MPI_Info_set, info, resource_key, type.c_str());
}
#endif

void split_type(Spanning& comm, int kind, int key, MPI_Info info, MPI_Comm* result) {
#if MPI_VERSION >= 4 || OMPI_MAJOR_VERSION >= 5
  if (kind == MPI_COMM_TYPE_HW_UNGUIDED) return split_unguided(comm, key, info, result);
#endif
  Colour colour;
  construct(
      comm, result, [&] { colour = colour_for(kind, info); },
      [&](const Problem& problem) { return comm::split(comm.communicator(), colour, key, problem); });
}

}  // namespace

DPM_ROUTE(MPI_Comm_split_type, 5, split_type)

}  // namespace libdpm::api
