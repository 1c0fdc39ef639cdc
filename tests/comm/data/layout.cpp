#include "comm/data/layout.hpp"

#include "rte/base/codec.hpp"
#include "support/errors.hpp"
#include "support/random_types.hpp"

using namespace libdpm;
using namespace libdpm::comm;

namespace {

Bytes packed(const Buffer& buffer) {
  Bytes bytes(buffer.size());
  buffer.pack(0, bytes);
  return bytes;
}

/// Packs and unpacks in random portions, last first, and compares with what the native MPI does.
void check_against_native_mpi(MPI_Datatype type, int count, Dice& dice) {
  Region source(type, count, 1), ours(type, count, 2), theirs(type, count, 2);
  const Buffer from = buffer_of(source.base(), count, type), to = buffer_of(ours.base(), count, type);
  const int size = Bounds(type).size * count;
  REQUIRE(from.size() == size);
  Bytes expected(size + 1), message(size + 1);
  int written = 0, read = 0;
  MPI_Pack(source.base(), count, type, expected.data(), size + 1, &written, MPI_COMM_SELF);
  MPI_Unpack(expected.data(), size + 1, &read, theirs.base(), count, type, MPI_COMM_SELF);
  for (int end = size; end > 0;) {
    const int start = dice.one_in(2) ? dice.below(end) : std::max(0, end - 3);
    const std::span portion = std::span(message).subspan(start, end - start);
    from.pack(start, portion);
    to.slice(start, portion.size()).unpack(0, portion);
    end = start;
  }
  REQUIRE(message == expected);
  REQUIRE(ours.bytes == theirs.bytes);
}

}  // namespace

TEST_CASE("any range of any type packs and unpacks as the native MPI does it") {
  for (unsigned seed = 0; seed < 3000; ++seed) {
    CAPTURE(seed);
    Dice dice(seed);
    RandomTypes types(dice);
    MPI_Datatype type = types.any();
    check_against_native_mpi(type, dice.below(4), dice);
  }
}

TEST_CASE("pairs with holes and Fortran's parameterised types are predefined") {
  Dice dice(1);
  MPI_Datatype real, complex, integer;
  MPI_Type_create_f90_real(10, MPI_UNDEFINED, &real);
  MPI_Type_create_f90_complex(5, MPI_UNDEFINED, &complex);
  MPI_Type_create_f90_integer(4, &integer);
  const std::pair<MPI_Datatype, Element> cases[] = {
      {real, Element::real64},
      {complex, Element::complex32},
      {integer, Element::int16},
      {MPI_SHORT_INT, Element::int16_int},
      {MPI_LONG_INT, Element::int64_int},
      {MPI_LONG_DOUBLE_INT, Element::long_double_int},
      {MPI_2DOUBLE_PRECISION, Element::real64_pair},
      {MPI_PACKED, Element::opaque},
  };
  for (const auto& [type, element] : cases) {
    CHECK(layout_of(type).element() == element);
    CHECK(layout_of(type).is_predefined());
    check_against_native_mpi(type, 3, dice);
  }
}

#if MPI_VERSION >= 4
TEST_CASE("types from the large-count constructors are read too") {
  Dice dice(1);
  RandomTypes types(dice);
  const MPI_Count sizes[] = {5, 7}, parts[] = {2, 3}, starts[] = {3, 0};
  const int ways[] = {MPI_DISTRIBUTE_BLOCK, MPI_DISTRIBUTE_CYCLIC}, blocks[] = {3, 2}, grid[] = {2, 2};
  const MPI_Datatype fields[] = {MPI_SHORT, MPI_CHAR};
  MPI_Datatype made[5];
  MPI_Type_vector_c(3, 2, 5, MPI_INT, &made[0]);
  MPI_Type_indexed_c(2, parts, starts, MPI_INT, &made[1]);
  MPI_Type_create_struct_c(2, parts, starts, fields, &made[2]);
  MPI_Type_create_subarray_c(2, sizes, parts, starts, MPI_ORDER_C, MPI_INT, &made[3]);
  MPI_Type_create_darray_c(4, 3, 2, sizes, ways, blocks, grid, MPI_ORDER_FORTRAN, MPI_INT, &made[4]);
  for (MPI_Datatype type : made) check_against_native_mpi(types.keep(type), 2, dice);
}
#endif

TEST_CASE("a layout's memory follows its description and not its count") {
  Dice dice(1);
  RandomTypes types(dice);
  MPI_Datatype row, plane;
  MPI_Type_vector(1'000'000, 1, 2, MPI_INT, &row);
  MPI_Type_vector(1'000'000, 1, 3, types.keep(row), &plane);
  const Layout& layout = layout_of(types.keep(plane));
  CHECK(layout.size() == 4'000'000'000'000);
  CHECK(layout.pool().size() <= 2);
  CHECK(layout.element() == Element::int32);
}

TEST_CASE("a buffer outlasts its type, whose handle may come to mean another") {
  const int values[] = {1, 2, 3, 4, 5, 6};
  for (const int stride : {2, 3, 4}) {
    MPI_Datatype type;
    MPI_Type_vector(2, 1, stride, MPI_INT, &type);
    MPI_Type_commit(&type);
    const Buffer buffer = buffer_of(values, 1, type);
    MPI_Type_free(&type);
    const int expected[] = {1, 1 + stride};
    CHECK(packed(buffer) == packed({expected, sizeof expected}));
  }
}

TEST_CASE("absolute addresses, a negative extent and a layout that has travelled all work") {
  Dice dice(1);
  RandomTypes types(dice);
  const int values[] = {1, 2, 3}, backwards[] = {3, 2, 1};
  MPI_Aint last = 0;
  MPI_Get_address(&values[2], &last);
  MPI_Datatype type;
  MPI_Type_create_hindexed_block(1, 1, &last, MPI_INT, &type);
  MPI_Type_create_resized(types.keep(type), 0, -4, &type);
  CHECK(packed(buffer_of(MPI_BOTTOM, 3, types.keep(type))) == packed({backwards, sizeof backwards}));
  const auto copy = std::make_shared<Layout>(rte::decode<Layout>(rte::encode(layout_of(type))));
  CHECK(packed(Buffer(MPI_BOTTOM, 3, *copy)) == packed({backwards, sizeof backwards}));
}

TEST_CASE("bad buffer arguments get their own error classes") {
  int value = 0;
  MPI_Datatype uncommitted;
  MPI_Type_vector(2, 1, 2, MPI_INT, &uncommitted);
  check_fails(Failure::type, "not committed", [&] { buffer_of(&value, 1, uncommitted); });
  check_fails(Failure::type, "MPI_DATATYPE_NULL", [&] { buffer_of(&value, 1, MPI_DATATYPE_NULL); });
  check_fails(Failure::count, "negative", [&] { buffer_of(&value, -1, MPI_INT); });
  check_fails(Failure::count, "more than memory", [&] { buffer_of(&value, INT64_MAX / 2, MPI_INT); });
  check_fails(Failure::buffer, "null", [&] { buffer_of(nullptr, 1, MPI_INT); });
  CHECK(buffer_of(nullptr, 0, MPI_INT).size() == 0);
  MPI_Type_free(&uncommitted);
}
