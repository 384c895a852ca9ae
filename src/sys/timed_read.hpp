#pragma once

#include <optional>
#include <string>
#include <vector>

#include "sys/clock.hpp"
#include "sys/text.hpp"

namespace gpuden::sys {

// For small files whose reading may never end. Each text is missing if its file cannot be read, and the whole
// if they are not all read in time.
std::optional<std::vector<std::optional<std::string>>> read_in_time(const Strings& paths, Duration limit);

}  // namespace gpuden::sys
