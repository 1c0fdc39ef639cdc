#include "differential/trial.hpp"

#include <stdexcept>
#include <string_view>

namespace {

std::vector<Step>& steps() {
  static std::vector<Step> known;
  return known;
}

std::vector<int> world_ranks(MPI_Group group) {
  int size = 0;
  MPI_Group_size(group, &size);
  std::vector<int> ranks(size), translated(size);
  std::iota(ranks.begin(), ranks.end(), 0);
  MPI_Group world;
  MPI_Comm_group(MPI_COMM_WORLD, &world);
  if (size > 0) MPI_Group_translate_ranks(group, size, ranks.data(), world, translated.data());
  MPI_Group_free(&world);
  return translated;
}

std::vector<int> members_of(MPI_Comm comm, decltype(MPI_Comm_group) group_of) {
  MPI_Group group;
  group_of(comm, &group);
  std::vector<int> ranks = world_ranks(group);
  MPI_Group_free(&group);
  return ranks;
}

}  // namespace

Trial::Trial(MPI_Comm comm, bool on_native_mpi, unsigned seed, Transcript& transcript)
    : comm(comm), next(comm), on_native_mpi(on_native_mpi), dice(seed), transcript_(transcript), regions_(seed) {
  int flag = 0;
  MPI_Comm_test_inter(comm, &flag);
  MPI_Comm_rank(comm, &rank);
  MPI_Comm_size(comm, &size);
  inter = flag != 0;
  id = rank;
  peers = members = size;
  if (!inter) return;
  MPI_Comm_remote_size(comm, &peers);
  members += peers;
  const bool comes_first = members_of(comm, MPI_Comm_group) < members_of(comm, MPI_Comm_remote_group);
  id = comes_first ? rank : peers + rank;
  first_peer = comes_first ? size : 0;
}

bool Trial::outcome(const char* call, int code) {
  int error_class = MPI_SUCCESS;
  MPI_Error_class(code, &error_class);
  note(std::string(call) + " has error class", error_class);
  return code == MPI_SUCCESS;
}

void Trial::note(const std::string& what, long value) { transcript_.push_back(what + " " + std::to_string(value)); }

void Trial::note(const std::string& what, std::span<const int> values) {
  std::string& line = transcript_.emplace_back(what);
  for (const int value : values) line.append(" ").append(std::to_string(value));
}

void Trial::note(const std::string& what, const Region& region) {
  const std::string_view bytes(reinterpret_cast<const char*>(region.bytes.data()), region.bytes.size());
  note(what + " has hash", static_cast<long>(std::hash<std::string_view>()(bytes)));
}

void Trial::note(const std::string& what, const MPI_Status& status, MPI_Datatype type) {
  int count = 0, bytes = 0, cancelled = 0;
  MPI_Get_count(&status, type, &count);
  MPI_Get_elements(&status, MPI_BYTE, &bytes);
  MPI_Test_cancelled(&status, &cancelled);
  note(what + " has source, tag, count, bytes, cancelled",
       std::vector{status.MPI_SOURCE, status.MPI_TAG, count, bytes, cancelled});
}

void Trial::note_group(const std::string& what, MPI_Group group) {
  int own = 0;
  MPI_Group_rank(group, &own);
  note(what + " has the world's ranks", world_ranks(group));
  note(what + " has this process at", own);
}

void Trial::continue_on(MPI_Comm made) {
  next = made;
  if (made == MPI_COMM_NULL) return note("no communicator for rank", rank);
  const Trial facts(made, on_native_mpi, 0, transcript_);
  int relation = 0;
  MPI_Comm_compare(comm, made, &relation);
  note("rank, size, peers, relation", std::vector{facts.rank, facts.size, facts.peers, relation});
  note("members", members_of(made, MPI_Comm_group));
  if (facts.inter) note("remote members", members_of(made, MPI_Comm_remote_group));
  // Some MPIs do not pass the handler on in every constructor.
  if (on_native_mpi) MPI_Comm_set_errhandler(made, MPI_ERRORS_RETURN);
}

int Trial::roll_count(int item_size) {
  const int most = dice.pick({0, 100, 100, 100, 100, 3000, 3000, 20'000, 300'000});
  return most == 0 ? 0 : dice.between(1, 2 + most / std::max(item_size, 1));
}

bool add_step(Step step) {
  // By name, so that a seed means the same whatever the order of linking.
  const auto place = std::ranges::upper_bound(steps(), std::string_view(step.name), {},
                                              [](const Step& known) { return std::string_view(known.name); });
  steps().insert(place, step.weight, step);
  return true;
}

void keep_steps(const std::vector<std::string_view>& names) {
  std::erase_if(steps(), [&](const Step& step) { return std::ranges::count(names, step.name) == 0; });
  for (const std::string_view name : names) {
    if (std::ranges::count(steps(), name, &Step::name) == 0)
      throw std::invalid_argument("no step is named " + std::string(name));
  }
}

const Step& roll_step(Dice& dice) { return steps()[dice.below(steps().size())]; }
