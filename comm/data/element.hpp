#pragma once

#include <cstdint>

namespace libdpm::comm {

/// What a predefined datatype holds, as far as arithmetic cares. The numbers are our own, so they can travel between
/// jobs of different MPIs. New ones go at the end.
enum class Element : std::uint8_t {
  /// A derived type that is built from several kinds, or from none.
  mixed,
  /// No operation computes with it: MPI_PACKED, MPI_WCHAR.
  opaque,
  byte,
  int8,
  int16,
  int32,
  int64,
  uint8,
  uint16,
  uint32,
  uint64,
  logical8,
  logical16,
  logical32,
  logical64,
  real32,
  real64,
  long_double,
  real128,
  complex32,
  complex64,
  long_double_complex,
  complex128,
  // The value and index pairs of MPI_MINLOC and MPI_MAXLOC.
  int16_int,
  int32_int,
  int64_int,
  real32_int,
  real64_int,
  long_double_int,
  int64_pair,
  real32_pair,
  real64_pair,
};

}  // namespace libdpm::comm
