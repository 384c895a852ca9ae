#pragma once

#include "state/observation.hpp"

namespace gpuden::cli {

// Keeps showing the host until a key or a signal ends it.
void watch(state::Observation seen);

}  // namespace gpuden::cli
