#pragma once

#include "policy/holdings.hpp"

// When running jobs without a time limit are expected to end. The longer one has run, the longer it will.
//
// To keep GPUs for a job that a server is in the way of would idle them without end. So a waiter is set aside
// while it needs the GPU of a lasting job. That starves nobody: a job that starts after the waiter has
// arrived is lasting only once it has also run for twice as long as the waiter had waited by then. So however
// long the jobs that pass it are, the time comes when none of them sets it aside.
namespace gpuden::policy {

sys::Time expect_end(const State& state, const Tenant& tenant);
bool is_lasting(const State& state, const Tenant& tenant, const Waiter& waiter);

// The running job whose end the waiter is expected to need last. Nothing if it is unknown, or there is none.
std::optional<std::string> find_job_in_the_way(const State& state, const Waiter& waiter);

}  // namespace gpuden::policy
