#pragma once

#include "run/events.hpp"

namespace gpuden::backend {

// Once after each boot, it brings back the user's bookings, the jobs that had not started, and resumable
// ones. It costs one look at a file after that. False if something is left for the next call.
bool restore(const run::Listener& listener);

}  // namespace gpuden::backend
