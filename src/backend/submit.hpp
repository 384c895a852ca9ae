#pragma once

#include "batch/assignment.hpp"
#include "run/spec.hpp"

namespace gpuden::backend {

struct Submission {
  run::JobSpec spec;
  store::Extras extras;  // with its prerequisites as they were typed
};

struct Submitted {
  std::string id;
  store::State state = store::State::waiting;
  config::Terms terms;
};

// Each returns once the job is stored and in the queue, and throws for one that could never run.
Submitted submit(const Submission& submission, const run::Listener& listener);
Submitted submit_sweep(const Submission& submission, const store::SweepSource& source,
                       config::CommandList commands, const run::Listener& listener);

// What `rerun` has in common with these. Throws if the job has failed before it reached the queue.
store::State hand_over(const batch::Assignment& assignment, const std::string& id,
                       sys::Environment environment);

}  // namespace gpuden::backend
