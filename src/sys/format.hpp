#pragma once

#include <fmt/core.h>

#include <string>

namespace gpuden {

// fmt's implementation is compiled once, in format.cpp: distributions ship it only as a shared library.
std::string format_packed(fmt::string_view pattern, fmt::format_args args);

struct Format {
  template <typename... Args>
  std::string operator()(fmt::format_string<const Args&...> pattern, const Args&... args) const {
    return format_packed(pattern, fmt::make_format_args(args...));
  }
};

// An object, so that a call with a std::string does not also find std::format where the library has it.
inline constexpr Format format;

}  // namespace gpuden
