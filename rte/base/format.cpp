// The compiled part of {fmt}. Its shared library would bring the system's C++ runtime into the user's program, and tie
// a binary package to one version of {fmt}.

#include <fmt/format-inl.h>

// What its headers leave to that library.
template auto fmt::detail::dragonbox::to_decimal(float) noexcept -> decimal_fp<float>;
template auto fmt::detail::dragonbox::to_decimal(double) noexcept -> decimal_fp<double>;
template auto fmt::detail::thousands_sep_impl(locale_ref) -> thousands_sep_result<char>;
template auto fmt::detail::decimal_point_impl(locale_ref) -> char;
