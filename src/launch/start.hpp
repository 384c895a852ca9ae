#pragma once

#include "launch/job.hpp"
#include "ledger/lease.hpp"

namespace gpuden::launch {

// Lets descriptors survive exec.
void pass_on(const std::vector<int>& descriptors);

struct StartedJob {
  pid_t pid = 0;
  std::optional<plan::Mechanism> fence;
};

// Forks the job's first process, and returns once it runs the command. The job inherits `inherited`.
// Falls back to masks if the fence is refused and not required.
StartedJob start_job(const Job& job, const ledger::Lease& lease, const std::vector<int>& inherited,
                     const std::function<void(const std::string&)>& notify);

}  // namespace gpuden::launch
