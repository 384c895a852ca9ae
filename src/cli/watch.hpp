#pragma once

#include "state/observation.hpp"
#include "sys/text.hpp"

namespace gpuden::cli {

// Keeps showing the host until a key or a signal ends it.
void watch(state::Observation seen);
void watch_lab(const Strings& hosts);

}  // namespace gpuden::cli
