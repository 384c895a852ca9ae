#pragma once

#include "policy/state.hpp"

namespace gpuden::policy {

// One job that goes by arrival, as release 0.2 does, makes all do so. With two orders in one queue, two jobs
// could each wait for the other.
QueueOrder common_order(const State& state);

bool arrived_before(const Waiter& left, const Waiter& right);

// Every waiter, the first in the queue first.
std::vector<WaiterId> put_in_order(const State& state);

}  // namespace gpuden::policy
