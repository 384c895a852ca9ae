#define FMT_HEADER_ONLY
#include "sys/format.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include "sys/text.hpp"

namespace gpuden {

std::string format_packed(fmt::string_view pattern, fmt::format_args args) {
  return fmt::vformat(pattern, args);
}

std::string sys::join(const Strings& parts, std::string_view separator) {
  return fmt::to_string(fmt::join(parts, separator));
}

}  // namespace gpuden
