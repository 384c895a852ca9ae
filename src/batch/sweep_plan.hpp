#pragma once

#include "config/listed_commands.hpp"
#include "run/spec.hpp"
#include "state/observation.hpp"

namespace gpuden::batch {

struct SweepPlan {
  run::JobSpec spec;                   // what all of its commands have in common
  std::size_t most_without_lease = 1;  // how many that no lease holds back may run at once
};

SweepPlan plan_sweep(const state::Observation& host, run::JobSpec spec);
// Throws what the first bad command would fail with.
void check_commands(const state::Observation& host, const run::JobSpec& spec,
                    const config::CommandList& list);

// Under a drain, a driver that is missing is being upgraded. A request cannot be checked until it is back.
bool must_await_driver(const state::Observation& host, const plan::Request& request);

// The sweep's request, with what the command's own line says about GPUs.
plan::Request request_for(const config::ListedCommand& command, plan::Request request);

}  // namespace gpuden::batch
