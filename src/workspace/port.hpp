#pragma once

#include "plan/plan.hpp"
#include "sys/environment.hpp"
#include "sys/fd.hpp"

namespace gpuden::workspace {

// Whether a job's processes all start below one gpuden, so that it alone can choose where they meet.
enum class Peers { within_job, elsewhere_on_host, on_other_hosts };

// Gives the job a MASTER_PORT that nobody listens on. No other job gets it while the descriptor is open.
sys::Fd plan_port(plan::Plan& plan, Peers peers, const sys::Environment& caller);

}  // namespace gpuden::workspace
