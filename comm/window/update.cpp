#include "comm/window/update.hpp"

#include <algorithm>

namespace libdpm::comm::rma {

bool Change::apply(std::span<std::byte> values, const std::byte* operand) const {
  if (operation == Operator::no_op) return false;
  if (is_conditional && !std::ranges::equal(values, ByteView(operand + values.size(), values.size()))) return false;
  kernel_for(operation, element)(values.data(), operand, values.data(), values.size());
  return true;
}

void Change::apply(const Portion& portion, const std::byte* operand, const Buffer& result) const {
  std::byte staging[largest_update];
  const bool is_in_place = portion.extents.size() == 1;
  const std::span values(is_in_place ? portion.extents.front().data() : staging, portion.size);
  if (!is_in_place) portion.gather(staging);
  result.unpack(0, values.first(result.size()));
  if (apply(values, operand) && !is_in_place) portion.scatter(staging);
}

}  // namespace libdpm::comm::rma
