#include "policy/order.hpp"

#include <algorithm>
#include <limits>
#include <numeric>
#include <tuple>

#include "policy/recent_use.hpp"

namespace gpuden::policy {
namespace {

double use_that_counts(const State& state, User user) {
  const auto found = user ? state.recent_use.find(*user) : state.recent_use.end();
  if (found == state.recent_use.end()) return std::numeric_limits<double>::infinity();
  return found->second < kNegligibleUse ? 0 : found->second;
}

}  // namespace

QueueOrder common_order(const State& state) {
  const auto is_fair = [](const Waiter& waiter) { return waiter.order == QueueOrder::fair; };
  const bool all_are_fair = std::all_of(state.waiters.begin(), state.waiters.end(), is_fair);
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
  std::vector<WaiterId> order(state.waiters.size());
  std::iota(order.begin(), order.end(), 0);
  std::sort(order.begin(), order.end(), [&](WaiterId left, WaiterId right) {
    if (use[left] != use[right]) return use[left] < use[right];
    return arrived_before(state.waiters[left], state.waiters[right]);
  });
  return order;
}

}  // namespace gpuden::policy
