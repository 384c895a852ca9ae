#pragma once

#include "state/observation.hpp"

namespace gpuden::cli {

// Keeps showing the host until a key or a signal ends it.
void watch(state::Observation seen);
void watch_lab(const std::vector<std::string>& hosts);

}  // namespace gpuden::cli
