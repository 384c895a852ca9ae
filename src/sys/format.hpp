#pragma once

#include <fmt/core.h>

#include <string>

namespace gpuden {

// fmt's implementation is compiled once, in format.cpp: distributions ship it only as a shared library.
std::string format_packed(fmt::string_view pattern, fmt::format_args args);

template <typename... Args>
std::string format(fmt::format_string<const Args&...> pattern, const Args&... args) {
  return format_packed(pattern, fmt::make_format_args(args...));
}

}  // namespace gpuden
