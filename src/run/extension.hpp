#pragma once

#include "hold/time_limit.hpp"
#include "state/observation.hpp"

namespace gpuden::run {

// Throws unless the lease or booking may have that time limit, by the settings, the calendar and its promise.
void check_extension(const state::Observation& seen, const ledger::RunningJob& job, sys::Duration limit);

// For its holder. Both arguments must outlive it.
hold::LimitCheck make_limit_check(const state::Observation& seen, const ledger::RunningJob& job);

}  // namespace gpuden::run
