#pragma once

#include "diagnose/fault.hpp"

namespace gpuden::diagnose {

// The line that shows `phrase` and meets the sign's conditions, if it stands around `position`. The phrase
// may be broken by colour codes, or by a line break and the next line's rank or time.
std::optional<std::string> match_near(const Sign& sign, std::string_view phrase, std::string_view text,
                                      std::size_t position);

}  // namespace gpuden::diagnose
