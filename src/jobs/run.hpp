#pragma once

#include "jobs/events.hpp"
#include "jobs/exit.hpp"
#include "jobs/preparation.hpp"
#include "launch/caller_state.hpp"

namespace gpuden::jobs {

// Queues, and runs the job to its end. By then, the caller's descriptors are closed but for stderr.
Exit run_job(PreparedJob job, const launch::CallerState& caller, const Listener& listener,
             const std::function<void()>& on_lease = {});

}  // namespace gpuden::jobs
