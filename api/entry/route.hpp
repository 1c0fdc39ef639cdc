#pragma once

// Sends each call to the native MPI or to libdpm, by who owns the handle that it is made on.
//
// A call's body is a function with MPI's parameters in MPI's order, except that it takes our object, such as a
// Spanning&, in place of that handle. It returns nothing and throws Errors. Its other parameters may be any types
// that MPI's convert to, so that one body serves the int and the MPI_Count form:
//
//     void send(const void* buffer, MPI_Count count, MPI_Datatype type, int rank, int tag, Spanning& comm);
//     DPM_ROUTE_AND_LARGE(MPI_Send, 6, send)

#include <utility>

#include "api/entry/errors.hpp"
#include "api/entry/export.hpp"
#include "api/entry/pass_on.hpp"

#define DPM_ROUTE(name, count, ...)                                                          \
  DPM_ENTRY_AS_DECLARED(name, count) {                                                       \
    return ::libdpm::api::route<decltype(name), #name, (__VA_ARGS__)>(DPM_ARGUMENTS(count)); \
  }

/// Only where the native MPI has MPI 4.
#if MPI_VERSION >= 4
#define DPM_ROUTE_MPI4 DPM_ROUTE
#else
#define DPM_ROUTE_MPI4(...)
#endif

/// The call and its _c twin.
#define DPM_ROUTE_AND_LARGE(name, count, ...) \
  DPM_ROUTE(name, count, __VA_ARGS__) DPM_ROUTE_MPI4(name##_c, count, __VA_ARGS__)

/// A call that libdpm does not support, whose parameter at `position` is a handle of that kind of object.
#define DPM_REFUSE(name, count, Object, position)                                        \
  DPM_ENTRY_AS_DECLARED(name, count) {                                                   \
    if (const auto* ours = Object::find(argument##position)) return ours->refuse(#name); \
    return NATIVE(name)(DPM_ARGUMENTS(count));                                           \
  }

namespace libdpm::api {

/// Objects of ours have `static Object* find(Handle)`, which gives null for a native handle.
template <class Parameter>
concept IsOurs = std::is_reference_v<Parameter> && std::is_base_of_v<ErrorTarget, std::remove_cvref_t<Parameter>>;

template <class... Parameters>
consteval std::size_t position_of_ours(void (*)(Parameters...)) {
  std::size_t position = 0;
  static_cast<void>(((IsOurs<Parameters> || (++position, false)) || ...));
  return position;
}

template <bool IsObject>
decltype(auto) choose(auto& object, auto& argument) {
  if constexpr (IsObject) {
    return object;
  } else {
    return argument;
  }
}

template <auto Body, class Object, std::size_t... Index, class... Arguments>
[[gnu::noinline]] int serve(const char* call, Object& object, std::index_sequence<Index...>, Arguments... arguments) {
  return guard(call, object, [&] { Body(choose<Index == position_of_ours(Body)>(object, arguments)...); });
}

template <class Function, comm::SymbolName Name, auto Body, class... Arguments>
[[gnu::always_inline]] inline int route(Arguments... arguments) {
  constexpr std::size_t position = position_of_ours(Body);
  using Object = std::remove_cvref_t<Parameter<std::remove_pointer_t<decltype(Body)>, position>>;
  Object* ours = Object::find(std::get<position>(std::tie(arguments...)));
  if (ours == nullptr) return pass_on<Function, Name>(arguments...);
  return serve<Body>(Name.text, *ours, std::index_sequence_for<Arguments...>(), arguments...);
}

}  // namespace libdpm::api
