#include "comm/data/operator.hpp"

#include <algorithm>
#include <array>
#include <cstring>
#include <iterator>
#include <type_traits>

namespace libdpm::comm {
namespace {

struct Named {
  MPI_Op handle;
  const char* name;
};

/// In the order of Operator.
const Named operations[] = {
    {MPI_MAX, "MPI_MAX"},         {MPI_MIN, "MPI_MIN"},     {MPI_SUM, "MPI_SUM"},       {MPI_PROD, "MPI_PROD"},
    {MPI_LAND, "MPI_LAND"},       {MPI_LOR, "MPI_LOR"},     {MPI_LXOR, "MPI_LXOR"},     {MPI_BAND, "MPI_BAND"},
    {MPI_BOR, "MPI_BOR"},         {MPI_BXOR, "MPI_BXOR"},   {MPI_MAXLOC, "MPI_MAXLOC"}, {MPI_MINLOC, "MPI_MINLOC"},
    {MPI_REPLACE, "MPI_REPLACE"}, {MPI_NO_OP, "MPI_NO_OP"},
};

#ifdef __SIZEOF_FLOAT128__
using Quad = __float128;
#else
using Quad = long double;
#endif

template <class T>
struct [[gnu::packed, gnu::may_alias]] Unaligned {
  T value;
};

template <class Real>
struct [[gnu::packed]] Complex {
  Real real, imaginary;

  Complex operator+(Complex other) const { return {real + other.real, imaginary + other.imaginary}; }
  Complex operator*(Complex other) const {
    return {real * other.real - imaginary * other.imaginary, real * other.imaginary + imaginary * other.real};
  }
};

template <class Value, class Index>
struct [[gnu::packed]] Located {
  Value value;
  Index index;
};

template <class T, class Function>
[[gnu::always_inline]] inline void combine_items(const std::byte* left, const std::byte* right, std::byte* result,
                                                 std::size_t size) {
  const auto* lefts = reinterpret_cast<const Unaligned<T>*>(left);
  const auto* rights = reinterpret_cast<const Unaligned<T>*>(right);
  auto* results = reinterpret_cast<Unaligned<T>*>(result);
  const std::size_t count = size / sizeof(T);
#pragma omp simd
  for (std::size_t index = 0; index < count; ++index) {
    results[index].value = static_cast<T>(Function()(lefts[index].value, rights[index].value));
  }
}

#ifdef __x86_64__
template <class T, class Function>
[[gnu::target("avx2")]] void combine_with_avx2(const std::byte* left, const std::byte* right, std::byte* result,
                                               std::size_t size) {
  combine_items<T, Function>(left, right, result, size);
}
#endif

template <class T, class Function>
void combine(const std::byte* left, const std::byte* right, std::byte* result, std::size_t size) {
#ifdef __x86_64__
  // A build for any x86-64 has vectors of half the width. Each item comes out the same either way.
  if constexpr (std::is_arithmetic_v<T> && sizeof(T) <= 8) {
    if (size >= 256 && __builtin_cpu_supports("avx2")) return combine_with_avx2<T, Function>(left, right, result, size);
  }
#endif
  combine_items<T, Function>(left, right, result, size);
}

template <class T, class Function>
constexpr Kernel kernel(Function /*function*/) {
  return combine<T, Function>;
}

// Each of the following gives the kernels of one group of operations, and null for the others.

template <class T>
constexpr Kernel ordering(Operator operation) {
  if (operation == Operator::max) return kernel<T>([](T a, T b) { return a > b ? a : b; });
  if (operation == Operator::min) return kernel<T>([](T a, T b) { return a < b ? a : b; });
  return nullptr;
}

/// `Wide` keeps narrow unsigned integers from being promoted to int, where a product could overflow.
template <class T, class Wide = T>
constexpr Kernel arithmetic(Operator operation) {
  if (operation == Operator::sum) return kernel<T>([](Wide a, Wide b) { return a + b; });
  if (operation == Operator::product) return kernel<T>([](Wide a, Wide b) { return a * b; });
  return nullptr;
}

template <class T>
constexpr Kernel logical(Operator operation) {
  if (operation == Operator::logical_and) return kernel<T>([](T a, T b) { return a != 0 && b != 0; });
  if (operation == Operator::logical_or) return kernel<T>([](T a, T b) { return a != 0 || b != 0; });
  if (operation == Operator::logical_xor) return kernel<T>([](T a, T b) { return (a != 0) != (b != 0); });
  return nullptr;
}

constexpr Kernel bitwise(Operator operation) {
  using Byte = std::uint8_t;
  if (operation == Operator::bit_and) return kernel<Byte>([](Byte a, Byte b) { return a & b; });
  if (operation == Operator::bit_or) return kernel<Byte>([](Byte a, Byte b) { return a | b; });
  if (operation == Operator::bit_xor) return kernel<Byte>([](Byte a, Byte b) { return a ^ b; });
  return nullptr;
}

template <class Value, class Index = int>
constexpr Kernel locating(Operator operation) {
  using T = Located<Value, Index>;
  if (operation == Operator::max_location) {
    return kernel<T>([](T a, T b) { return a.value > b.value || (a.value == b.value && a.index < b.index) ? a : b; });
  }
  if (operation == Operator::min_location) {
    return kernel<T>([](T a, T b) { return a.value < b.value || (a.value == b.value && a.index < b.index) ? a : b; });
  }
  return nullptr;
}

/// Only their order tells signed integers from unsigned ones, whose arithmetic wraps.
template <class T>
constexpr Kernel integer(Operator operation) {
  using Bits = std::make_unsigned_t<T>;
  if (operation <= Operator::min) return ordering<T>(operation);
  if (operation <= Operator::product) return arithmetic<Bits, std::common_type_t<Bits, unsigned>>(operation);
  return operation <= Operator::logical_xor ? logical<Bits>(operation) : bitwise(operation);
}

template <class T>
constexpr Kernel real(Operator operation) {
  return operation <= Operator::min ? ordering<T>(operation) : arithmetic<T>(operation);
}

constexpr std::pair<Element, Kernel (*)(Operator)> kernels[] = {
    {Element::byte, bitwise},
    {Element::int8, integer<std::int8_t>},
    {Element::int16, integer<std::int16_t>},
    {Element::int32, integer<std::int32_t>},
    {Element::int64, integer<std::int64_t>},
    {Element::uint8, integer<std::uint8_t>},
    {Element::uint16, integer<std::uint16_t>},
    {Element::uint32, integer<std::uint32_t>},
    {Element::uint64, integer<std::uint64_t>},
    {Element::logical8, logical<std::uint8_t>},
    {Element::logical16, logical<std::uint16_t>},
    {Element::logical32, logical<std::uint32_t>},
    {Element::logical64, logical<std::uint64_t>},
    {Element::real32, real<float>},
    {Element::real64, real<double>},
    {Element::long_double, real<long double>},
    {Element::real128, real<Quad>},
    {Element::complex32, arithmetic<Complex<float>>},
    {Element::complex64, arithmetic<Complex<double>>},
    {Element::long_double_complex, arithmetic<Complex<long double>>},
    {Element::complex128, arithmetic<Complex<Quad>>},
    {Element::int16_int, locating<std::int16_t>},
    {Element::int32_int, locating<std::int32_t>},
    {Element::int64_int, locating<std::int64_t>},
    {Element::real32_int, locating<float>},
    {Element::real64_int, locating<double>},
    {Element::long_double_int, locating<long double>},
    {Element::int64_pair, locating<std::int64_t, std::int64_t>},
    {Element::real32_pair, locating<float, float>},
    {Element::real64_pair, locating<double, double>},
};

/// By element and operation.
constexpr auto kernel_table = [] {
  constexpr auto computing_operations = static_cast<std::size_t>(Operator::replace);
  std::array<std::array<Kernel, computing_operations>, static_cast<std::size_t>(std::end(kernels)[-1].first) + 1>
      table{};
  for (const auto& [element, choose] : kernels) {
    for (std::size_t index = 0; index < computing_operations; ++index) {
      table.at(static_cast<std::size_t>(element))[index] = choose(static_cast<Operator>(index));
    }
  }
  return table;
}();

void keep_left(const std::byte* left, const std::byte* /*right*/, std::byte* result, std::size_t size) {
  if (result != left) std::memcpy(result, left, size);
}

void keep_right(const std::byte* left, const std::byte* right, std::byte* result, std::size_t size) {
  keep_left(right, left, result, size);
}

}  // namespace

std::optional<Operator> operator_of(MPI_Op op) {
  const Named* found = std::ranges::find(operations, op, &Named::handle);
  if (found == std::end(operations)) return std::nullopt;
  return static_cast<Operator>(found - operations);
}

const char* name_of(Operator operation) { return operations[static_cast<int>(operation)].name; }

Kernel kernel_for(Operator operation, Element element) {
  if (operation == Operator::replace) return keep_right;
  if (operation == Operator::no_op) return keep_left;
  const auto row = static_cast<std::size_t>(element), column = static_cast<std::size_t>(operation);
  return row < kernel_table.size() && column < kernel_table[row].size() ? kernel_table[row][column] : nullptr;
}

Kernel kernel_for(MPI_Op op, Element element) {
  const std::optional<Operator> operation = operator_of(op);
  return operation ? kernel_for(*operation, element) : nullptr;
}

}  // namespace libdpm::comm
