#pragma once

#include <optional>
#include <string>
#include <vector>

#include "host/host.hpp"

namespace gpuden::grant {

// The only GPUs that something outside this run allows it.
struct Limit {
  std::vector<host::GpuIndex> gpus;
  std::string source;  // completes "outside ..."
};

// What a run may divide: the whole host, or what an enclosing job was given.
struct Grant {
  // Runs compete for GPUs, and for CPUs, with the runs that have the same scope.
  std::string gpu_scope = "host";
  std::string cpu_scope = "host";
  std::vector<Limit> limits;
  std::optional<int> gpu_count;
  // The enclosing run's thread budget, to which it set the thread variables.
  std::optional<int> outer_threads;
};

}  // namespace gpuden::grant
