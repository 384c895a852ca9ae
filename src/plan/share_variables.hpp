#pragma once

#include "plan/plan.hpp"

namespace gpuden::plan {

// Tells a sharer's frameworks how much of the GPU's memory is its own. The user's own values stay.
void add_share_variables(Plan& plan, config::Bytes share, config::Bytes memory, const Workload& workload,
                         const sys::Environment& caller);

}  // namespace gpuden::plan
