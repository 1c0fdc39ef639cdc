#include "comm/data/reduction.hpp"

#include "comm/data/layout.hpp"
#include "support/errors.hpp"
#include "support/random_types.hpp"

using namespace libdpm;
using namespace libdpm::comm;

namespace {

constexpr int count = 293;

/// Compares with the native MPI_Reduce_local, on operands that are packed at odd addresses.
template <class T>
void check_like_native_mpi(std::initializer_list<MPI_Datatype> types, const std::vector<MPI_Op>& ops, auto make) {
  Dice dice(1);
  for (MPI_Datatype type : types) {
    for (MPI_Op op : ops) {
      CAPTURE(std::string(name_of(*operator_of(op))));
      CAPTURE(static_cast<int>(layout_of(type).element()));
      T left[count], right[count], result[count];
      for (int index = 0; index < count; ++index) left[index] = make(dice), right[index] = make(dice);
      const std::size_t size = buffer_of(left, count, type).size();
      Bytes memory(2 * size + 1);
      const Buffer first(&memory[1], size), second(&memory[1 + size], size);
      first.copy_from(buffer_of(left, count, type));
      second.copy_from(buffer_of(right, count, type));
      Reduction(op, type).apply(first, second, first);
      buffer_of(result, count, type).copy_from(first);
      MPI_Reduce_local(left, right, count, type, op);
      CHECK(std::ranges::equal(result, right));
    }
  }
}

template <class... T>
void check_numbers(const std::vector<MPI_Op>& ops,
                   std::initializer_list<std::conditional_t<true, MPI_Datatype, T>>... types) {
  (check_like_native_mpi<T>(types, ops,
                            [](Dice& dice) { return static_cast<T>(dice.between(std::is_signed_v<T> ? -5 : 0, 5)); }),
   ...);
}

template <class A, class B>
void check_pairs(std::initializer_list<MPI_Datatype> types, const std::vector<MPI_Op>& ops) {
  check_like_native_mpi<std::pair<A, B>>(
      types, ops, [](Dice& dice) { return std::pair<A, B>(dice.between(1, 3), dice.between(1, 9)); });
}

MPI_Datatype expected_type = MPI_DATATYPE_NULL;

/// On every other int.
void subtract(void* in, void* inout, int* length, MPI_Datatype* type) {
  CHECK(*type == expected_type);
  for (int index = 0; index < 2 * *length; index += 2) {
    static_cast<int*>(inout)[index] = static_cast<int*>(in)[index] - static_cast<int*>(inout)[index];
  }
}

int note_deletion(MPI_Datatype /*type*/, int /*key*/, void* flag, void* /*state*/) {
  *static_cast<bool*>(flag) = true;
  return MPI_SUCCESS;
}

}  // namespace

TEST_CASE("every predefined operation gives what the native MPI's gives") {
  const std::vector<MPI_Op> logical{MPI_LAND, MPI_LOR, MPI_LXOR}, bitwise{MPI_BAND, MPI_BOR, MPI_BXOR},
      real{MPI_MAX, MPI_MIN, MPI_SUM, MPI_PROD}, complex{MPI_SUM, MPI_PROD}, locating{MPI_MAXLOC, MPI_MINLOC};
  for (const auto& ops : {logical, bitwise, real}) {
    check_numbers<std::int8_t, std::int16_t, std::int32_t, std::int64_t>(
        ops, {MPI_SIGNED_CHAR, MPI_INT8_T}, {MPI_SHORT, MPI_INT16_T}, {MPI_INT, MPI_INT32_T},
        {MPI_LONG, MPI_LONG_LONG, MPI_INT64_T});
    check_numbers<std::uint8_t, std::uint16_t, std::uint32_t, std::uint64_t>(
        ops, {MPI_UNSIGNED_CHAR, MPI_UINT8_T}, {MPI_UNSIGNED_SHORT, MPI_UINT16_T}, {MPI_UNSIGNED, MPI_UINT32_T},
        {MPI_UNSIGNED_LONG, MPI_UNSIGNED_LONG_LONG, MPI_UINT64_T});
  }
  check_numbers<std::int32_t, std::int64_t>(real, {MPI_INTEGER, MPI_INTEGER4}, {MPI_INTEGER8, MPI_AINT, MPI_COUNT});
  check_numbers<float, double, long double>(real, {MPI_FLOAT, MPI_REAL}, {MPI_DOUBLE, MPI_DOUBLE_PRECISION, MPI_REAL8},
                                            {MPI_LONG_DOUBLE});
  check_numbers<std::uint8_t>(bitwise, {MPI_BYTE});
  check_numbers<bool>(logical, {MPI_C_BOOL, MPI_CXX_BOOL});
  check_like_native_mpi<int>({MPI_LOGICAL}, logical, [](Dice& dice) { return dice.below(2); });
  check_pairs<float, float>({MPI_C_FLOAT_COMPLEX, MPI_CXX_FLOAT_COMPLEX, MPI_COMPLEX}, complex);
  check_pairs<double, double>({MPI_C_DOUBLE_COMPLEX, MPI_CXX_DOUBLE_COMPLEX, MPI_DOUBLE_COMPLEX}, complex);
  check_pairs<long double, long double>({MPI_C_LONG_DOUBLE_COMPLEX}, complex);
  check_pairs<short, int>({MPI_SHORT_INT}, locating);
  check_pairs<int, int>({MPI_2INT, MPI_2INTEGER}, locating);
  check_pairs<long, int>({MPI_LONG_INT}, locating);
  check_pairs<float, int>({MPI_FLOAT_INT}, locating);
  check_pairs<double, int>({MPI_DOUBLE_INT}, locating);
  check_pairs<long double, int>({MPI_LONG_DOUBLE_INT}, locating);
  check_pairs<float, float>({MPI_2REAL}, locating);
  check_pairs<double, double>({MPI_2DOUBLE_PRECISION}, locating);
}

TEST_CASE("an operation that does not suit the type is refused") {
  check_fails(Failure::op, "MPI_OP_NULL", [] { Reduction(MPI_OP_NULL, MPI_INT); });
  check_fails(Failure::op, "MPI_BAND is not defined", [] { Reduction(MPI_BAND, MPI_DOUBLE); });
  check_fails(Failure::op, "MPI_MAXLOC is not defined", [] { Reduction(MPI_MAXLOC, MPI_INT); });
  check_fails(Failure::op, "one-sided", [] { Reduction(MPI_REPLACE, MPI_INT); });
}

TEST_CASE("a user's operation sees its own type and layout, even after both were freed") {
  MPI_Op op;
  MPI_Op_create(subtract, 0, &op);
  MPI_Type_create_resized(MPI_INT, 0, 2 * sizeof(int), &expected_type);
  MPI_Type_commit(&expected_type);
  int key = 0;
  bool deleted = false;
  MPI_Type_create_keyval(MPI_TYPE_NULL_COPY_FN, note_deletion, &key, nullptr);
  MPI_Type_set_attr(expected_type, key, &deleted);
  {
    const Reduction reduction(op, expected_type);
    CHECK(postpone_op_free(op));
    CHECK(postpone_type_free(expected_type));
    free_postponed();
    int left[] = {10, 20, 30}, right[] = {1, 2, 3};
    reduction.apply({left, sizeof left}, {right, sizeof right}, {left, sizeof left});
    CHECK(std::ranges::equal(left, std::vector{9, 18, 27}));
    CHECK_FALSE(deleted);
  }
  free_postponed();
  CHECK(deleted);
  MPI_Type_free_keyval(&key);
}
