#pragma once

#include "batch/assignment.hpp"
#include "batch/sweep.hpp"

namespace gpuden::batch {

struct StoredRunHooks {
  // The options that a description has kept.
  std::function<run::JobSpec(const std::vector<std::string>&)> parse_options;
  Voice voice;
  std::function<void(const Tally&, const CommandResult&)> on_result;
  std::function<void(const SweepResult&, const std::string& logs)> on_sweeps_end;
};

// The life of a runner. From its start on, stdout and stderr are the job's log.
void run_stored_job(Assignment assignment, const StoredRunHooks& hooks);

}  // namespace gpuden::batch
