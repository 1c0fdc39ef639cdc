#pragma once

#include <span>
#include <string>

#include "support/random_types.hpp"

/// Makes an MPI call and records its error class. True if it succeeded.
#define CALL(call) trial.outcome(#call, call)

/// Defines a kind of step, which random programs then draw on. The weight says how often.
#define STEP(name, weight)                                             \
  static void name(Trial& trial);                                      \
  static const bool name##_is_known = add_step({#name, weight, name}); \
  static void name(Trial& trial)

using Transcript = std::vector<std::string>;

/// One step of a program, on one of the two communicators. A step makes calls and notes what they gave.
///
/// All members of the communicator roll the same dice, so each must roll for everyone, whatever its own part.
class Trial {
 public:
  Trial(MPI_Comm comm, bool on_native_mpi, unsigned seed, Transcript& transcript);

  /// The same step, going on with another communicator.
  Trial on(MPI_Comm other) { return {other, on_native_mpi, static_cast<unsigned>(dice.below(1 << 30)), transcript_}; }

  bool outcome(const char* call, int code);
  void note(const std::string& what, long value);
  void note(const std::string& what, std::span<const int> values);
  void note(const std::string& what, const Region& region);
  void note(const std::string& what, const MPI_Status& status, MPI_Datatype type);
  void note_group(const std::string& what, MPI_Group group);

  /// Notes all that can be asked about a new communicator. The program goes on with that one, or, on a rank that got
  /// MPI_COMM_NULL, ends.
  void continue_on(MPI_Comm made);

  /// Memory whose contents differ from process to process, and from call to call.
  Region region(MPI_Datatype type, long count) { return {type, count, ++regions_ * 64 + id}; }

  /// Mostly small, sometimes none, and sometimes enough of that size for the large-message protocols.
  int roll_count(int item_size);

  MPI_Comm comm;
  MPI_Comm next;
  const bool on_native_mpi;
  Dice dice;
  RandomTypes types{dice};

  bool inter = false;
  int rank = 0, size = 0;
  /// How many ranks a message can go to.
  int peers = 0;
  /// The members of both groups are numbered in one sequence: this process, its peer of rank 0, and how many there are.
  int id = 0, first_peer = 0, members = 0;

 private:
  Transcript& transcript_;
  unsigned regions_;
};

struct Step {
  const char* name;
  int weight;
  void (*run)(Trial&);
};

bool add_step(Step step);
/// Forgets all others. Throws if a name is unknown.
void keep_steps(const std::vector<std::string_view>& names);
const Step& roll_step(Dice& dice);
