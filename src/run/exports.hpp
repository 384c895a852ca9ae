#pragma once

#include "plan/request.hpp"
#include "state/observation.hpp"
#include "sys/text.hpp"

namespace gpuden::run {

// What a shell or a hook is to do to its environment.
struct Exports {
  sys::Environment variables;
  Strings unset;
  Strings notices;
};

// For a job that takes its whole grant. Throws if the grant names no GPUs, and so needs a lease.
Exports export_grant(const state::Observation& seen, const plan::Workload& workload,
                     plan::ThreadChoice threads = {});

// For `gpuden env`. Outside any job, the user's reservations are the grant.
Exports export_own_grant(state::Observation host, plan::ThreadChoice threads);

}  // namespace gpuden::run
