#pragma once

#include "diagnose/fault.hpp"
#include "state/observation.hpp"

namespace gpuden::state {

// An observation in which whatever `run` would refuse over is a thing to report.
struct Checkup {
  Observation seen;
  std::optional<sys::Error> settings_problem;
  std::optional<sys::Error> grant_problem;
  std::optional<std::string> fence_refusal;

  [[nodiscard]] diagnose::Version driver_version() const;
  [[nodiscard]] diagnose::Scene scene() const;
};

Checkup check_this_host(host::Machine& machine);
Checkup check_recorded(Observation replay);

// Worst first.
std::vector<diagnose::Finding> examine(const Checkup& checkup);

}  // namespace gpuden::state
