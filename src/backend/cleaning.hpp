#pragma once

#include "backend/naming.hpp"
#include "state/submitted.hpp"

// Removing ended jobs with their logs, which only their owner's word does.
namespace gpuden::backend {

// Those that ended at least so long ago. One that a kept job comes after stays, since that job may be rerun.
std::vector<state::SubmittedJob> find_old_jobs(const store::Store& store, sys::Duration age);
// Throws unless all of them can go.
std::vector<state::SubmittedJob> find_removable_jobs(const store::Store& store,
                                                     const std::vector<JobName>& names);

void apply_keep_jobs(const store::Store& store, sys::Duration length);

}  // namespace gpuden::backend
