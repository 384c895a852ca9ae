#pragma once

#include <functional>

#include "launch/caller_state.hpp"
#include "launch/workspace.hpp"
#include "plan/plan.hpp"

namespace gpuden::launch {

// All that is needed to run one job.
struct Job {
  std::string id;
  std::vector<std::string> command;
  plan::Plan plan;
  Workspace workspace;
  std::optional<sys::Duration> time_limit;
  bool wait_all = false;
  const sys::Environment& caller_environment;
  CallerState caller;
  std::function<void(const std::string&)> notify;
};

struct Outcome {
  int wait_status = 0;
  bool timed_out = false;
};

}  // namespace gpuden::launch
