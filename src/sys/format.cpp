#define FMT_HEADER_ONLY
#include "sys/format.hpp"

#include <fmt/format.h>

namespace gpuden {

std::string format_packed(fmt::string_view pattern, fmt::format_args args) {
  return fmt::vformat(pattern, args);
}

}  // namespace gpuden
