#pragma once

#include "batch/assignment.hpp"
#include "batch/runner.hpp"

namespace gpuden::batch {

struct StoredRunHooks {
  ChildHooks child;
  // These two are for a sweep's own log.
  std::function<void(const Tally&, const CommandResult&)> on_result;
  std::function<void(const RunnerResult&, const std::string& logs)> on_sweeps_end;
};

// The life of a runner. From its start on, stdout and stderr are the job's log.
void run_stored_job(Assignment assignment, const StoredRunHooks& hooks);

}  // namespace gpuden::batch
