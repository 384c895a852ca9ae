#pragma once

#include "hold/way_watch.hpp"
#include "state/observation.hpp"

namespace gpuden::run {

// Both arguments must outlive it.
hold::WayProbe make_way_probe(const state::Observation& seen, const ledger::RunningJob& lease);

}  // namespace gpuden::run
