#pragma once

#include "plan/plan.hpp"
#include "run/events.hpp"
#include "run/preparation.hpp"

namespace gpuden::run {

// What a run would do, and why.
struct DryRun {
  bool starts_now = false;
  Standing standing;
  host::Host host;
  std::string grants_source;
  std::map<host::GpuIndex, std::string> ruled_out;
  plan::Plan plan;  // for an idle host, unless it starts now
  bool is_fenced = false;
  std::string fence_reason;
  sys::Environment variables;
};

// It goes the way of a run with --no-wait, but takes nothing.
DryRun rehearse_job(PreparedJob job);

}  // namespace gpuden::run
