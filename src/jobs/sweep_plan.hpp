#pragma once

#include <deque>

#include "config/command_list.hpp"
#include "history/sweep_log.hpp"
#include "jobs/spec.hpp"
#include "state/observation.hpp"

namespace gpuden::jobs {

struct SweepPlan {
  JobSpec spec;                        // what all of its commands have in common
  std::size_t most_without_lease = 1;  // how many that no lease holds back may run at once
};

// Checks every command, and throws what the first bad one would fail with.
SweepPlan plan_sweep(const state::Observation& host, JobSpec spec, const config::CommandList& list);

// The sweep's request, with what the command's own line says about GPUs.
plan::Request request_for(const config::ListedCommand& command, plan::Request request);

std::deque<config::ListedCommand> without_successes(const config::CommandList& list,
                                                    const history::SweepLog& log);

}  // namespace gpuden::jobs
