#pragma once

#include "plan/fence.hpp"
#include "plan/masks.hpp"
#include "plan/need.hpp"
#include "plan/threads.hpp"
#include "sys/text.hpp"

namespace gpuden::plan {

// The GPUs and CPUs that one job gets.
struct Allotment {
  std::vector<GpuIndex> gpus;
  std::vector<int> cpus;
  bool leaves_masks = false;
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
  Strings notices;
  // The caller's variables that the job does not get, unless they are set anew.
  Strings unset;

  [[nodiscard]] Strings unset_beside(const sys::Environment& set) const;
};

// Those that `order` lists come first, in that order.
std::vector<GpuIndex> in_order(std::vector<GpuIndex> gpus, const std::vector<GpuIndex>& order);

Plan make_plan(const Request& request, Allotment allotment, const host::Host& host, const grant::Grant& grant,
               const sys::Environment& caller);

}  // namespace gpuden::plan
