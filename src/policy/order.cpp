#include "policy/order.hpp"

#include <algorithm>
#include <limits>
#include <numeric>
#include <tuple>

#include "policy/recent_use.hpp"

namespace gpuden::policy {

double use_that_counts(const State& state, User user) {
  const auto found = user ? state.recent_use.find(*user) : state.recent_use.end();
  if (found == state.recent_use.end()) return std::numeric_limits<double>::infinity();
  return found->second < kNegligibleUse ? 0 : found->second;
}

QueueOrder common_order(const State& state) {
  const auto is_fair = [](const Waiter& waiter) { return waiter.order == QueueOrder::fair; };
  const bool all_are_fair = std::ranges::all_of(state.waiters, is_fair);
  return all_are_fair ? QueueOrder::fair : QueueOrder::arrival;
}

bool arrived_before(const Waiter& left, const Waiter& right) {
  return std::tie(left.ticket, left.id) < std::tie(right.ticket, right.id);
}

std::vector<WaiterId> put_in_order(const State& state) {
  std::vector<double> use(state.waiters.size());
  if (common_order(state) == QueueOrder::fair) {
    for (WaiterId id = 0; id < use.size(); ++id) use[id] = use_that_counts(state, state.waiters[id].user);
  }
  for (WaiterId id = 0; id < use.size(); ++id) {
    if (state.waiters[id].demand.is_booked) use[id] = -1;
  }
  std::vector<WaiterId> order(state.waiters.size());
  std::iota(order.begin(), order.end(), 0);
  std::ranges::sort(order, [&](WaiterId left, WaiterId right) {
    if (use[left] != use[right]) return use[left] < use[right];
    return arrived_before(state.waiters[left], state.waiters[right]);
  });
  return order;
}

bool is_ahead_of_borrower(const State& state, const Waiter& waiter, const Tenant& tenant) {
  const sys::Deadline ticket = tenant.borrowed_with();
  return ticket && std::pair(use_that_counts(state, waiter.user), waiter.ticket) <
                       std::pair(use_that_counts(state, tenant.user), *ticket);
}

bool is_in_debt(const State& state, const Tenant& tenant) {
  const auto was_passed = [&](const Waiter& waiter) {
    return waiter.ticket <= tenant.start && !waiter.is_held && is_ahead_of_borrower(state, waiter, tenant);
  };
  return tenant.borrowed_with() && std::ranges::any_of(state.waiters, was_passed);
}

std::vector<NewTicket> promote(const State& state, WaiterId promoted) {
  constexpr sys::Duration kJustBefore = 20us;  // enough to show in a stored date
  const Waiter& favourite = state.waiters[promoted];
  std::vector<WaiterId> line;
  for (WaiterId id = 0; id < state.waiters.size(); ++id) {
    const Waiter& each = state.waiters[id];
    if (each.pool == favourite.pool && !arrived_before(favourite, each)) line.push_back(id);
  }
  std::ranges::sort(line, [&](WaiterId left, WaiterId right) {
    return arrived_before(state.waiters[left], state.waiters[right]);
  });

  std::vector<NewTicket> tickets;
  sys::Deadline first;
  std::optional<std::size_t> previous;
  for (std::size_t position = 0; position < line.size(); ++position) {
    const Waiter& each = state.waiters[line[position]];
    if (each.user != favourite.user) continue;
    const bool follows_other_users = previous && *previous + 1 < position;
    if (follows_other_users) tickets.push_back({line[*previous], each.ticket - kJustBefore});
    if (!first && line[position] != promoted) first = each.ticket;
    previous = position;
  }
  if (first) tickets.push_back({promoted, *first - kJustBefore});
  return tickets;
}

}  // namespace gpuden::policy
