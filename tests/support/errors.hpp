#pragma once

#include <doctest/doctest.h>

#include <string_view>

#include "rte/base/error.hpp"

/// Checks that `action` throws an Error of that class, whose cause contains `words`.
void check_fails(libdpm::Failure failure, std::string_view words, auto&& action) {
  try {
    action();
    FAIL_CHECK("no error, where one should say: ", std::string(words));
  } catch (const libdpm::Error& error) {
    const std::string cause = error.what();
    INFO("the cause is: ", cause);
    CHECK(error.failure() == failure);
    CHECK(cause.find(words) != std::string::npos);
  }
}
