#pragma once

#include <optional>
#include <string>

#include "run/events.hpp"

namespace gpuden::backend {

// What a command in the place of `submit` would have read from a file, a here-document or a pipe. Nothing is
// taken from an input that the caller reads too, as a `while read` loop does. Throws if it is too large.
std::optional<std::string> copy_input(const run::Listener& listener);

}  // namespace gpuden::backend
