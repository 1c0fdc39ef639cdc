#include "comm/data/type_reader.hpp"

#include <map>
#include <optional>

#include "comm/data/predefined.hpp"
#include "comm/native/native_mpi.hpp"

namespace libdpm::comm {
namespace {

using Numbers = std::span<const std::int64_t>;

struct Envelope {
  explicit Envelope(MPI_Datatype type) {
#if MPI_VERSION >= 4
    NATIVE_CALL(MPI_Type_get_envelope_c, type, &integers, &addresses, &counts, &types, &combiner);
#else
    NATIVE_CALL(MPI_Type_get_envelope, type, &integers, &addresses, &types, &combiner);
#endif
  }

  bool is_predefined() const {
    return combiner == MPI_COMBINER_NAMED || combiner == MPI_COMBINER_F90_INTEGER ||
           combiner == MPI_COMBINER_F90_REAL || combiner == MPI_COMBINER_F90_COMPLEX;
  }

  std::conditional_t<(MPI_VERSION >= 4), MPI_Count, int> integers = 0, addresses = 0, counts = 0, types = 0;
  int combiner = MPI_COMBINER_NAMED;
};

/// A constructor's arguments in the order of its signature, whichever of its forms was called.
struct Arguments {
  Arguments(MPI_Datatype type, const Envelope& envelope) : types(envelope.types) {
    std::vector<int> integers(envelope.integers);
    std::vector<MPI_Aint> addresses(envelope.addresses);
    std::vector<MPI_Count> counts(envelope.counts);
#if MPI_VERSION >= 4
    NATIVE_CALL(MPI_Type_get_contents_c, type, envelope.integers, envelope.addresses, envelope.counts, envelope.types,
                integers.data(), addresses.data(), counts.data(), types.data());
#else
    NATIVE_CALL(MPI_Type_get_contents, type, envelope.integers, envelope.addresses, envelope.types, integers.data(),
                addresses.data(), types.data());
#endif
    numbers.assign(integers.begin(), integers.end());
    numbers.insert(numbers.end(), addresses.begin(), addresses.end());
    const int before_counts = envelope.combiner == MPI_COMBINER_SUBARRAY ? 1
                              : envelope.combiner == MPI_COMBINER_DARRAY ? 3
                                                                         : 0;
    numbers.insert(numbers.begin() + before_counts, counts.begin(), counts.end());
  }

  std::vector<std::int64_t> numbers;
  std::vector<MPI_Datatype> types;
};

Layout::Facts bounds_of(MPI_Datatype type) {
  MPI_Count lower_bound = 0, extent = 0, true_lower_bound = 0, true_extent = 0;
  NATIVE_CALL(MPI_Type_get_extent_x, type, &lower_bound, &extent);
  NATIVE_CALL(MPI_Type_get_true_extent_x, type, &true_lower_bound, &true_extent);
  return {extent, true_lower_bound, true_extent};
}

/// One item of a type, and the distance to the next.
struct Item {
  Piece piece;
  std::int64_t extent = 0;
};

/// The indices that an array type takes in one dimension: `block` from `start` on, and again every `period`.
struct Selection {
  std::int64_t size, start, block, period;
};

class TypeReader {
 public:
  TypeReader() = default;
  TypeReader(const TypeReader&) = delete;
  ~TypeReader() {
    for (MPI_Datatype& type : borrowed_) NATIVE(MPI_Type_free)(&type);
  }

  std::shared_ptr<Layout> layout(MPI_Datatype type) {
    const Piece piece = read(type, 0).piece;
    Layout::Facts facts = bounds_of(type);
    facts.element = element_.value_or(Element::mixed);
    facts.element_size = element_size_;
    facts.predefined = Envelope(type).is_predefined();
    return std::make_shared<Layout>(std::move(pool_), piece, facts);
  }

 private:
  Item read(MPI_Datatype type, int depth) {
    if (const auto known = seen_.find(type); known != seen_.end()) return known->second;
    if (depth > max_type_depth) fail(Failure::type, "the datatype is nested more than {} deep", max_type_depth);
    const Envelope envelope(type);
    const Piece piece = envelope.is_predefined() ? predefined(type, envelope) : derived(type, envelope, depth);
    return seen_[type] = {piece, bounds_of(type).extent};
  }

  Piece predefined(MPI_Datatype type, const Envelope& envelope) {
    MPI_Count size = 0;
    NATIVE_CALL(MPI_Type_size_x, type, &size);
    if (size == 0) return {};
    const Element element = envelope.combiner == MPI_COMBINER_NAMED
                                ? named_element(type, size)
                                : fortran_element(envelope.combiner, size, Arguments(type, envelope).numbers[0]);
    const bool uniform = !element_ || (element_ == element && element_size_ == size);
    element_ = uniform ? element : Element::mixed;
    element_size_ = static_cast<std::int32_t>(size);

    // Only a pair of a value and an int can have a hole.
    const std::int64_t reach = bounds_of(type).true_extent, index = sizeof(int);
    if (reach == size) return Piece::run(0, size);
    return pool_.sequence({{Piece::run(0, size - index), Piece::run(reach - index, index)}});
  }

  Piece derived(MPI_Datatype type, const Envelope& envelope, int depth) {
    const Arguments arguments(type, envelope);
    std::ranges::copy_if(arguments.types, std::back_inserter(borrowed_),
                         [](MPI_Datatype inner) { return !Envelope(inner).is_predefined(); });
    std::vector<Item> items;
    items.reserve(arguments.types.size());
    for (MPI_Datatype inner : arguments.types) items.push_back(read(inner, depth + 1));
    return items.empty() ? Piece() : construct(envelope.combiner, arguments.numbers, items);
  }

  Piece construct(int combiner, Numbers numbers, std::span<const Item> items) {
    const Item& item = items[0];
    switch (combiner) {
      case MPI_COMBINER_DUP:
      case MPI_COMBINER_RESIZED:
        return item.piece;
      case MPI_COMBINER_CONTIGUOUS:
        return block(item, numbers[0]);
      case MPI_COMBINER_VECTOR:
        return pool_.repeat(block(item, numbers[1]), numbers[0], numbers[2] * item.extent);
      case MPI_COMBINER_HVECTOR:
        return pool_.repeat(block(item, numbers[1]), numbers[0], numbers[2]);
      case MPI_COMBINER_INDEXED:
        return blocks(items, numbers.subspan(1, numbers[0]), numbers.last(numbers[0]), item.extent);
      case MPI_COMBINER_HINDEXED:
      case MPI_COMBINER_STRUCT:
        return blocks(items, numbers.subspan(1, numbers[0]), numbers.last(numbers[0]), 1);
      case MPI_COMBINER_INDEXED_BLOCK:
        return equal_blocks(block(item, numbers[1]), numbers.last(numbers[0]), item.extent);
      case MPI_COMBINER_HINDEXED_BLOCK:
        return equal_blocks(block(item, numbers[1]), numbers.last(numbers[0]), 1);
      case MPI_COMBINER_SUBARRAY:
        return array(item, subarray(numbers), numbers.back());
      case MPI_COMBINER_DARRAY:
        return array(item, darray(numbers), numbers.back());
      default:
        fail(Failure::type, "the datatype has a constructor that libdpm does not know (combiner {})", combiner);
    }
  }

  Piece block(const Item& item, std::int64_t length) { return pool_.repeat(item.piece, length, item.extent); }

  /// There is one item for all blocks, or one for each.
  Piece blocks(std::span<const Item> items, Numbers lengths, Numbers displacements, std::int64_t unit) {
    std::vector<Piece> parts(lengths.size());
    for (std::size_t index = 0; index < parts.size(); ++index) {
      parts[index] = block(items[items.size() == 1 ? 0 : index], lengths[index]).shifted(displacements[index] * unit);
    }
    return pool_.sequence(parts);
  }

  Piece equal_blocks(const Piece& each, Numbers displacements, std::int64_t unit) {
    std::vector<Piece> parts(displacements.size());
    std::ranges::transform(displacements, parts.begin(), [&](std::int64_t at) { return each.shifted(at * unit); });
    return pool_.sequence(parts);
  }

  static std::vector<Selection> subarray(Numbers numbers) {
    std::vector<Selection> dimensions(numbers[0]);
    for (std::size_t index = 0; index < dimensions.size(); ++index) {
      const auto argument = [&](int array) { return numbers[1 + array * dimensions.size() + index]; };
      dimensions[index] = {.size = argument(0), .start = argument(2), .block = argument(1), .period = argument(0)};
    }
    return dimensions;
  }

  static std::vector<Selection> darray(Numbers numbers) {
    std::vector<Selection> dimensions(numbers[2]);
    std::int64_t rank = numbers[1];
    // The grid of processes is in row-major order, whatever the array's.
    for (std::size_t index = dimensions.size(); index-- > 0;) {
      const auto argument = [&](int array) { return numbers[3 + array * dimensions.size() + index]; };
      const std::int64_t size = argument(0), distribution = argument(1), processes = argument(3);
      std::int64_t block = argument(2);
      if (block == MPI_DISTRIBUTE_DFLT_DARG) {
        block = distribution == MPI_DISTRIBUTE_CYCLIC ? 1 : (size + processes - 1) / processes;
      }
      dimensions[index] = distribution == MPI_DISTRIBUTE_NONE
                              ? Selection{size, 0, size, size}
                              : Selection{size, rank % processes * block, block, processes * block};
      rank /= processes;
    }
    return dimensions;
  }

  Piece array(Item item, std::vector<Selection> dimensions, std::int64_t order) {
    if (order == MPI_ORDER_C) std::ranges::reverse(dimensions);
    for (const auto& [size, start, length, period] : dimensions) {
      const std::int64_t whole = start + length > size ? 0 : (size - start - length) / period + 1;
      const std::int64_t rest = start + whole * period;
      const Piece parts[] = {
          pool_.repeat(block(item, length), whole, period * item.extent).shifted(start * item.extent),
          block(item, std::max<std::int64_t>(size - rest, 0)).shifted(rest * item.extent)};
      item = {pool_.sequence(parts), size * item.extent};
    }
    return item.piece;
  }

  PiecePool pool_;
  std::optional<Element> element_;
  std::int32_t element_size_ = 0;
  std::map<MPI_Datatype, Item> seen_;
  /// The handles that the native MPI gave out. They are kept to the end, so that none in seen_ comes to mean another
  /// type.
  std::vector<MPI_Datatype> borrowed_;
};

}  // namespace

std::shared_ptr<Layout> read_type(MPI_Datatype type) { return TypeReader().layout(type); }

}  // namespace libdpm::comm
