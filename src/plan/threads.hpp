#pragma once

#include "grant/grant.hpp"
#include "host/host.hpp"
#include "plan/request.hpp"
#include "sys/environment.hpp"
#include "sys/text.hpp"

namespace gpuden::plan {

struct ThreadBudget {
  int threads = 1;
  bool binding = false;  // a count was given, so it also lowers what the user set
  std::string reason;
};

ThreadBudget budget_threads(std::optional<int> cpu_count, int gpu_count, const host::Host& host,
                            const grant::Grant& grant);

struct ThreadVariables {
  sys::Environment set;  // without those that the caller set and may keep
  Strings unset;
  std::optional<std::string> notice;
};
// `visible_cpus` is the size of the job's affinity mask, which runtimes go by where no variable is set.
ThreadVariables thread_variables(const ThreadBudget& budget, const Request& request, int visible_cpus,
                                 const sys::Environment& caller);
bool is_thread_variable(std::string_view name);

}  // namespace gpuden::plan
