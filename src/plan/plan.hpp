#pragma once

#include "plan/masks.hpp"
#include "plan/need.hpp"
#include "plan/threads.hpp"

namespace gpuden::plan {

struct Fence {
  std::vector<std::string> hidden;  // device files
  std::vector<std::string> kept;
  Masks masks;  // valid only once the fence is confirmed
  bool required = false;
};

// The GPUs and CPUs that one job gets.
struct Allotment {
  std::vector<GpuIndex> gpus;
  std::vector<int> cpus;
  bool expects_company = false;  // of other sharers, or of its user's work in a reservation
};

// Everything that is applied to a job.
struct Plan {
  Allotment allotment;
  ThreadBudget budget;
  sys::Environment variables;
  Masks masks;  // without a fence
  std::optional<Fence> fence;
  std::string unfenced_because;
  std::vector<std::string> notices;
};

Plan make_plan(const Request& request, const Allotment& allotment, const host::Host& host,
               const grant::Grant& grant, const sys::Environment& caller);

}  // namespace gpuden::plan
