#pragma once

#include <functional>

#include "state/host_status.hpp"

namespace gpuden::admin {

// Has four real processes compete for a pretend host, and shows that host a few times a second until they
// have ended. A job's note is its name.
void run_demo(const std::function<void(const state::HostStatus&)>& show);

}  // namespace gpuden::admin
