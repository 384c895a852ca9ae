#pragma once

#include "jobs/events.hpp"
#include "jobs/spec.hpp"

namespace gpuden::jobs {

struct Reservation {
  std::string id;
  std::vector<host::GpuIndex> gpus;
  sys::Duration length{};
};

// Queues, and leaves the lease with a process of its own. If `tell` throws, the reservation is given back.
void reserve(state::Observation host, JobSpec spec, const Listener& listener,
             const std::function<void(const Reservation&)>& tell);

}  // namespace gpuden::jobs
