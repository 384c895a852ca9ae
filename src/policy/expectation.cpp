#include "policy/expectation.hpp"

#include <algorithm>

#include "policy/order.hpp"

namespace gpuden::policy {

sys::Time expect_end(const State& state, const Tenant& tenant) {
  constexpr sys::Duration kLeastRest = 30min;
  if (tenant.end) return *tenant.end;
  const sys::Duration age = state.now - tenant.start.value_or(state.now);
  const auto rest = std::chrono::duration_cast<sys::Duration>(age * state.expectation.rest_per_age);
  return state.now + std::max(rest, kLeastRest);
}

bool is_lasting(const State& state, const Tenant& tenant, const Waiter& waiter) {
  const auto lasting_age = state.expectation.lasting_age;
  if (tenant.end || !lasting_age) return false;
  const sys::Time start = tenant.start.value_or(waiter.ticket);
  return state.now - start >= std::max(*lasting_age, 2 * (start - waiter.ticket));
}

std::optional<std::string> find_job_in_the_way(const State& state, const Waiter& waiter) {
  const EndGuess guess = [&](const Tenant& tenant) {
    if (is_in_debt(state, tenant)) return state.now;
    return is_lasting(state, tenant, waiter) ? sys::Time::max() : expect_end(state, tenant);
  };
  const std::vector<Candidate>& candidates = waiter.demand.candidates;
  std::vector<sys::Time> times;
  times.reserve(candidates.size());
  for (const Candidate& each : candidates)
    times.push_back(time_of_room(state.gpus[each.gpu], each, waiter, state.now, guess));
  const sys::Time start = time_of_enough(candidates, times, waiter.demand.gpu_count);

  for (const Candidate& each : candidates) {
    const Gpu& gpu = state.gpus[each.gpu];
    if (gpu.reservation && gpu.reservation->end == start) return gpu.reservation->id;
    for (const Tenant& tenant : gpu.tenants) {
      if (!tenant.id.empty() && guess(tenant) == start) return tenant.id;
    }
  }
  return std::nullopt;
}

}  // namespace gpuden::policy
