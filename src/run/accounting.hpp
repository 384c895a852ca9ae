#pragma once

#include "run/exit.hpp"
#include "state/observation.hpp"

namespace gpuden::run {

// Writes the history line of a lease that ends now. The notice, if the user's file could not be written.
std::optional<std::string> record_end(const state::Observation& seen, const ledger::RunningJob& job,
                                      sys::Time arrival, const Exit& exit, policy::Footprint footprint = {});

}  // namespace gpuden::run
