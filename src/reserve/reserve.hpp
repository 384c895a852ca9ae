#pragma once

#include "run/allotter.hpp"
#include "run/events.hpp"
#include "run/exports.hpp"
#include "run/preparation.hpp"
#include "run/spec.hpp"
#include "state/observation.hpp"
#include "sys/text.hpp"

namespace gpuden::reserve {

struct Reservation {
  std::string id;
  std::vector<host::GpuIndex> gpus;
  std::optional<sys::Duration> length;
  std::optional<time_t> start;  // of a booking
  Strings uuids;
  run::Exports exports;  // with which a process keeps to its GPUs
  // For a followed process. While it has this open, the lease survives the killing of gpuden.
  int safeguard = -1;
  std::vector<state::JobStatus> overruns;  // the running jobs that may still have its GPUs then
};

struct ReserveHooks {
  run::Listener listener;
  // If it throws, the reservation is given back.
  std::function<void(const Reservation&)> tell;
  // For the process that stays behind, which has no stderr.
  std::function<void(const std::string&)> warn_later;
};

// Queues, and leaves the lease with a process of its own.
void reserve(state::Observation host, run::JobSpec spec, const ReserveHooks& hooks);

// The same for as long as another process lives. That lease is a job's: it is passed to nobody, and it may
// divide an outer job's.
void reserve_while(pid_t followed, state::Observation host, run::JobSpec spec, const ReserveHooks& hooks);

// What a booking has in common with that.
run::PreparedJob prepare_reservation(state::Observation host, run::JobSpec spec);
void tell_or_give_back(const Reservation& reservation, const ReserveHooks& hooks);
run::Identity identify_reservation(const run::JobSpec& spec);

}  // namespace gpuden::reserve
