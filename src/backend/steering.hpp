#pragma once

#include "backend/naming.hpp"

// Changes to a job that waits or runs. Each is checked here, and carried out by the job's own gpuden.
namespace gpuden::backend {

// Returns the new time limit, unless only a runner knows it.
std::optional<sys::Duration> extend(const JobName& name, sys::Duration more);

// Makes it the first of its user's waiting jobs.
void promote(const JobName& name);

// Once it returns, nothing of the job starts until that is undone.
void hold(const JobName& name, bool is_held);

}  // namespace gpuden::backend
