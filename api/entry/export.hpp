#pragma once

// Defines exported MPI functions. Each is a PMPI_ function, with its MPI_ name as a weak alias: a profiler ahead of
// libdpm then sees each call once, and Fortran bindings, which call PMPI_, reach libdpm too.

#include <boost/preprocessor/repetition/enum.hpp>
#include <boost/preprocessor/repetition/enum_params.hpp>

#include <tuple>

#include "comm/native/native_mpi.hpp"

/// Begins a definition: DPM_ENTRY(MPI_Wait, (MPI_Request* request, MPI_Status* status)) { ... }
#define DPM_ENTRY(name, parameters)                                                              \
  extern "C" __attribute__((visibility("default"), weak, alias("P" #name))) int name parameters; \
  extern "C" __attribute__((visibility("default"))) int P##name parameters

/// The same with the `count` parameters that mpi.h declares. DPM_ARGUMENTS(count) names them all.
#define DPM_ENTRY_AS_DECLARED(name, count) DPM_ENTRY(name, (BOOST_PP_ENUM(count, DPM_PARAMETER, name)))
#define DPM_ARGUMENTS(count) BOOST_PP_ENUM_PARAMS(count, argument)
#define DPM_PARAMETER(unused, index, name) ::libdpm::api::Parameter<decltype(name), index> argument##index

namespace libdpm::api {

template <class Function>
struct Signature;

template <class Result, class... Parameters>
struct Signature<Result(Parameters...)> {
  using Tuple = std::tuple<Parameters...>;
};

template <class Function, std::size_t Index>
using Parameter = std::tuple_element_t<Index, typename Signature<Function>::Tuple>;

}  // namespace libdpm::api
