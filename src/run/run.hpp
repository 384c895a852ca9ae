#pragma once

#include "launch/caller_state.hpp"
#include "plan/plan.hpp"
#include "run/events.hpp"
#include "run/exit.hpp"
#include "run/preparation.hpp"

namespace gpuden::run {

// For a runner, which must learn of the job whichever of its processes survives.
struct RunHooks {
  std::function<void(const plan::Allotment&, const host::Host&)> on_lease;
  std::function<void(const Exit&)> on_end;  // called by the keeper
  std::vector<int> kept_open;               // for that
  std::vector<int> inherited;               // by the job, like its lease
};

// Queues, and runs the job to its end. By then, the caller's descriptors are closed but for stderr.
Exit run_job(PreparedJob job, const launch::CallerState& caller, const Listener& listener,
             const RunHooks& hooks = {});

}  // namespace gpuden::run
