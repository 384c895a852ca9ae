#pragma once

#include "run/events.hpp"

namespace gpuden::admin {

// For the unit that runs at boot. Each user's jobs are restored in a login of that user, so root runs nothing
// of theirs. The host is drained meanwhile, so that all are in the queue before the first starts. False if
// some user's have not all been restored.
bool restore_all_users(const run::Listener& listener);

}  // namespace gpuden::admin
