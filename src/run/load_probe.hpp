#pragma once

#include "hold/load_watch.hpp"
#include "ledger/record.hpp"
#include "state/observation.hpp"

namespace gpuden::run {

// Both arguments must outlive it.
hold::LoadProbe make_load_probe(const state::Observation& seen, const ledger::RunningJob& lease);

}  // namespace gpuden::run
