#pragma once

#include <algorithm>
#include <string_view>

#include "comm/native/native_activity.hpp"
#include "comm/native/native_mpi.hpp"

/// Passes a call of the program's on to the native MPI: return PASS_ON(MPI_Wait, request, status).
#define PASS_ON(function, ...) ::libdpm::api::pass_on<decltype(function), #function>(__VA_ARGS__)

namespace libdpm::api {

/// Whether the call makes a request or a window. Its parameters cannot tell, as MPICH's handles are all int.
consteval bool starts_background_work(std::string_view call) {
  // Under UndefinedBehaviorSanitizer, GCC 12 cannot evaluate string_view::find on a template argument.
  const auto has = [&](std::string_view part) {
    return std::search(call.begin(), call.end(), part.begin(), part.end()) != call.end();
  };
  if (has("probe") || has("_Inter")) return false;
  return has("MPI_I") || has("_init") || has("_idup") || has("_File_i") || has("_begin") || has("_Win_");
}

template <class Function, comm::SymbolName Name, class... Arguments>
[[gnu::noinline]] int pass_on_marked(Arguments... arguments) {
  const comm::NativeCall mark;
  return comm::native_entry<Function, Name>()(arguments...);
}

template <class Function, comm::SymbolName Name, class... Arguments>
[[gnu::always_inline]] inline int pass_on(Arguments... arguments) {
  if constexpr (starts_background_work(Name.text)) comm::note_native_background_work();
  constexpr bool never_blocks =
      starts_background_work(Name.text) && !std::string_view(Name.text).starts_with("MPI_Win_");
  if (!never_blocks && comm::NativeCall::are_of_interest()) return pass_on_marked<Function, Name>(arguments...);
  return comm::native_entry<Function, Name>()(arguments...);
}

}  // namespace libdpm::api
