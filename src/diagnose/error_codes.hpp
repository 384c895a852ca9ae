#pragma once

#include <optional>
#include <string_view>

namespace gpuden::diagnose {

struct ErrorCode {
  std::string_view api;
  long number;
};

// The number that follows the word at `at`, such as "error" or "returned". It counts only with its API, which
// the words just before it name, or else the nearest of an API's functions on the line.
std::optional<ErrorCode> read_error_code(std::string_view line, std::size_t at);

}  // namespace gpuden::diagnose
