#pragma once

#include "diagnose/rules.hpp"

namespace gpuden::diagnose {

// The vendor's error whose number follows the word at `at`, such as "error" or "returned". A number counts
// only with its API, which the words just before it name, or else the nearest of an API's functions on the
// line.
const VendorError* read_error_code(const Rules& rules, std::string_view line, std::size_t at);

}  // namespace gpuden::diagnose
