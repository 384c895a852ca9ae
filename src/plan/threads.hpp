#pragma once

#include "grant/grant.hpp"
#include "host/host.hpp"
#include "sys/environment.hpp"

namespace gpuden::plan {

struct ThreadBudget {
  int threads = 1;
  bool binding = false;  // a count was given, so it also lowers what the user set
  std::string reason;
};

ThreadBudget budget_threads(std::optional<int> cpu_count, int gpu_count, const host::Host& host,
                            const grant::Grant& grant);

// The variables to set. Those that the caller set and may keep are left out.
sys::Environment thread_variables(const ThreadBudget& budget, const sys::Environment& caller);

}  // namespace gpuden::plan
