#pragma once

#include "cli/situation.hpp"

namespace gpuden::cli {

// The variables for a job that takes its whole grant. Throws if the grant names no GPUs, and so needs a
// lease.
sys::Environment grant_variables(const Situation& situation);

}  // namespace gpuden::cli
