#pragma once

#include "state/host_state.hpp"
#include "sys/json.hpp"

// What the JSON views have in common.
namespace gpuden::render {

constexpr int kSchema = 1;

Json counts_json(const ledger::SweepCounts& counts);

// The keys place, waits_for and starts_within_seconds. All are null for a job that does not wait.
Json prospect_fields(const std::optional<state::Prospect>& prospect);

}  // namespace gpuden::render
