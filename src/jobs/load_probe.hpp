#pragma once

#include "launch/idle_watch.hpp"
#include "ledger/record.hpp"
#include "state/observation.hpp"

namespace gpuden::jobs {

// Both arguments must outlive it.
launch::LoadProbe make_load_probe(const state::Observation& seen, const ledger::RunningJob& lease);

}  // namespace gpuden::jobs
