#include "comm/native/handle_table.hpp"

#include <doctest/doctest.h>

#include <map>
#include <random>

TEST_CASE("a handle table behaves like a map") {
  static libdpm::comm::HandleTable<int, int> table;
  std::map<int, int*> model;
  std::mt19937 random(1);
  int values[4] = {};
  for (int step = 0; step < 50'000; ++step) {
    const int handle = random() % 700;
    int* value = &values[random() % 4];
    REQUIRE(table.find(handle) == model[handle]);
    if (random() % 4 == 0) {
      table.insert(handle, model[handle] = value);
    } else {
      table.erase(handle, value);
      if (model[handle] == value) model[handle] = nullptr;
    }
  }
}
