#pragma once

#include "policy/state.hpp"

namespace gpuden::policy {

// One job that goes by arrival makes all do so. With two orders in one queue, two jobs
// could each wait for the other.
QueueOrder common_order(const State& state);

bool arrived_before(const Waiter& left, const Waiter& right);

// Infinite where it is unknown.
double use_that_counts(const State& state, User user);

// Every waiter, the first in the queue first.
std::vector<WaiterId> put_in_order(const State& state);

// Whether the waiter would stand before that running job, were the job to wait again with its old ticket.
bool is_ahead_of_borrower(const State& state, const Waiter& waiter, const Tenant& tenant);
// Whether it has borrowed GPUs, and one of the jobs that it has passed still waits.
bool is_in_debt(const State& state, const Tenant& tenant);

struct NewTicket {
  WaiterId waiter = 0;
  sys::Time ticket;
};

// What makes a job its user's first, and moves no other user's job. Tickets themselves change, so
// everyone sees the same order. The promoted job's comes last, so the user gains nothing if only some are
// applied.
std::vector<NewTicket> promote(const State& state, WaiterId promoted);

}  // namespace gpuden::policy
