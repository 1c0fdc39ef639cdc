#include "comm/data/predefined.hpp"

#include <algorithm>
#include <cfloat>
#include <iterator>

namespace libdpm::comm {
namespace {

/// Types that differ only in size. Sizes come from the native MPI, since those of Fortran's types depend on its
/// compiler.
enum class Family { other, byte, integer, natural, logical, real, complex, with_index, real_with_index, real_pair };

struct Member {
  Family family;
  MPI_Count size;
  Element element;
};

constexpr Member members[] = {
    {Family::byte, 1, Element::byte},
    {Family::integer, 1, Element::int8},
    {Family::integer, 2, Element::int16},
    {Family::integer, 4, Element::int32},
    {Family::integer, 8, Element::int64},
    {Family::natural, 1, Element::uint8},
    {Family::natural, 2, Element::uint16},
    {Family::natural, 4, Element::uint32},
    {Family::natural, 8, Element::uint64},
    {Family::logical, 1, Element::logical8},
    {Family::logical, 2, Element::logical16},
    {Family::logical, 4, Element::logical32},
    {Family::logical, 8, Element::logical64},
    {Family::real, 4, Element::real32},
    {Family::real, 8, Element::real64},
    {Family::real, 16, Element::real128},
    {Family::complex, 8, Element::complex32},
    {Family::complex, 16, Element::complex64},
    {Family::complex, 32, Element::complex128},
    {Family::with_index, 6, Element::int16_int},
    {Family::with_index, 8, Element::int32_int},
    {Family::with_index, 12, Element::int64_int},
    {Family::with_index, 16, Element::int64_pair},
    {Family::real_with_index, 8, Element::real32_int},
    {Family::real_with_index, 12, Element::real64_int},
    {Family::real_pair, 8, Element::real32_pair},
    {Family::real_pair, 16, Element::real64_pair},
};

Element member_of(Family family, MPI_Count size) {
  const auto* found = std::ranges::find_if(
      members, [&](const Member& member) { return member.family == family && member.size == size; });
  return found == std::end(members) ? Element::opaque : found->element;
}

bool is_among(MPI_Datatype type, std::initializer_list<MPI_Datatype> types) {
  return std::ranges::find(types, type) != types.end();
}

/// Fortran's types of a stated size are optional, so an MPI's header may lack any of them.
Family family_of_optional([[maybe_unused]] MPI_Datatype type) {
#ifdef MPI_INTEGER8
  if (is_among(type, {MPI_INTEGER1, MPI_INTEGER2, MPI_INTEGER4, MPI_INTEGER8})) return Family::integer;
#endif
#ifdef MPI_LOGICAL8
  if (is_among(type, {MPI_LOGICAL1, MPI_LOGICAL2, MPI_LOGICAL4, MPI_LOGICAL8})) return Family::logical;
#endif
#ifdef MPI_REAL8
  if (is_among(type, {MPI_REAL4, MPI_REAL8})) return Family::real;
  if (is_among(type, {MPI_COMPLEX8, MPI_COMPLEX16})) return Family::complex;
#endif
#ifdef MPI_REAL16
  if (type == MPI_REAL16) return Family::real;
#endif
#ifdef MPI_COMPLEX32
  if (type == MPI_COMPLEX32) return Family::complex;
#endif
  return Family::other;
}

/// The standard has no arithmetic on MPI_CHAR and MPI_CHARACTER, but the MPIs do, and programs use it.
Family family_of(MPI_Datatype type) {
  if (type == MPI_BYTE) return Family::byte;
  if (type == MPI_CHAR) return static_cast<char>(-1) < 0 ? Family::integer : Family::natural;
  if (is_among(type, {MPI_SIGNED_CHAR, MPI_SHORT, MPI_INT, MPI_LONG, MPI_LONG_LONG, MPI_INT8_T, MPI_INT16_T,
                      MPI_INT32_T, MPI_INT64_T, MPI_AINT, MPI_OFFSET, MPI_COUNT, MPI_INTEGER, MPI_CHARACTER})) {
    return Family::integer;
  }
  if (is_among(type, {MPI_UNSIGNED_CHAR, MPI_UNSIGNED_SHORT, MPI_UNSIGNED, MPI_UNSIGNED_LONG, MPI_UNSIGNED_LONG_LONG,
                      MPI_UINT8_T, MPI_UINT16_T, MPI_UINT32_T, MPI_UINT64_T})) {
    return Family::natural;
  }
  if (is_among(type, {MPI_C_BOOL, MPI_CXX_BOOL, MPI_LOGICAL})) return Family::logical;
  if (is_among(type, {MPI_FLOAT, MPI_DOUBLE, MPI_REAL, MPI_DOUBLE_PRECISION})) return Family::real;
  if (is_among(type, {MPI_C_COMPLEX, MPI_C_FLOAT_COMPLEX, MPI_C_DOUBLE_COMPLEX, MPI_CXX_FLOAT_COMPLEX,
                      MPI_CXX_DOUBLE_COMPLEX, MPI_COMPLEX, MPI_DOUBLE_COMPLEX})) {
    return Family::complex;
  }
  if (is_among(type, {MPI_SHORT_INT, MPI_2INT, MPI_LONG_INT, MPI_2INTEGER})) return Family::with_index;
  if (is_among(type, {MPI_FLOAT_INT, MPI_DOUBLE_INT})) return Family::real_with_index;
  if (is_among(type, {MPI_2REAL, MPI_2DOUBLE_PRECISION})) return Family::real_pair;
  return family_of_optional(type);
}

}  // namespace

Element named_element(MPI_Datatype type, MPI_Count size) {
  if (type == MPI_LONG_DOUBLE) return Element::long_double;
  if (type == MPI_LONG_DOUBLE_INT) return Element::long_double_int;
  if (is_among(type, {MPI_C_LONG_DOUBLE_COMPLEX, MPI_CXX_LONG_DOUBLE_COMPLEX})) return Element::long_double_complex;
  return member_of(family_of(type), size);
}

Element fortran_element(int combiner, MPI_Count size, MPI_Count precision) {
  if (combiner == MPI_COMBINER_F90_INTEGER) return member_of(Family::integer, size);
  const Element element = member_of(combiner == MPI_COMBINER_F90_REAL ? Family::real : Family::complex, size);
  // Of two kinds of one size, Fortran takes the less precise that will do.
  if (element == Element::real128 && precision <= LDBL_DIG) return Element::long_double;
  if (element == Element::complex128 && precision <= LDBL_DIG) return Element::long_double_complex;
  return element;
}

}  // namespace libdpm::comm
