#include "policy/holdings.hpp"

#include <algorithm>

namespace gpuden::policy {
namespace {

bool fits_beside(const std::vector<Tenant>& tenants, const Candidate& candidate, const Demand& demand) {
  if (tenants.empty()) return true;
  if (!demand.share || tenants.size() >= kMostSharers) return false;
  Bytes declared = *demand.share;
  for (const Tenant& tenant : tenants) {
    if (!tenant.share) return false;
    declared += *tenant.share;
  }
  return !candidate.capacity || declared <= *candidate.capacity;
}

sys::Time nth_earliest(std::vector<sys::Time> times, int count) {
  if (count == 0) return sys::Time::min();
  if (std::ssize(times) < count) return sys::Time::max();
  std::ranges::sort(times);
  return times[count - 1];
}

}  // namespace

bool is_reserved_for(const Gpu& gpu, const Waiter& waiter) {
  const Demand& demand = waiter.demand;
  if (!gpu.reservation || !demand.may_use_reservations) return false;
  const bool names_another = demand.named_reservation && demand.named_reservation != gpu.reservation->id;
  return !names_another && is_same_user(gpu.reservation->owner, waiter.user);
}

bool has_room(const Gpu& gpu, const Candidate& candidate, const Waiter& waiter) {
  if (gpu.reservation && !is_reserved_for(gpu, waiter)) return false;
  return fits_beside(gpu.tenants, candidate, waiter.demand);
}

bool is_barred_to(const Gpu& gpu, const Waiter& waiter) {
  return gpu.is_barred && !is_reserved_for(gpu, waiter);
}

sys::Time time_of_room(const Gpu& gpu, const Candidate& candidate, const Waiter& waiter, sys::Time now,
                       const EndGuess& guess) {
  sys::Time time = now;
  if (is_barred_to(gpu, waiter)) time = guess({});
  if (gpu.reservation && !is_reserved_for(gpu, waiter)) time = std::max(time, gpu.reservation->end);

  std::vector<Tenant> staying = gpu.tenants;
  std::ranges::sort(staying,
                    [&](const Tenant& left, const Tenant& right) { return guess(left) > guess(right); });
  while (!fits_beside(staying, candidate, waiter.demand)) {
    time = std::max(time, guess(staying.back()));
    staying.pop_back();
  }
  return time;
}

bool is_held_by(const Gpu& gpu, User user) {
  if (gpu.reservation) return is_same_user(gpu.reservation->owner, user);
  return std::ranges::any_of(gpu.tenants,
                             [&](const Tenant& tenant) { return is_same_user(tenant.user, user); });
}

int count_held(const std::vector<Gpu>& gpus, User user) {
  const auto counts = [&](const Gpu& gpu) { return gpu.counts_to_limit && is_held_by(gpu, user); };
  return static_cast<int>(std::ranges::count_if(gpus, counts));
}

bool adds_to_holdings(const Gpu& gpu, const Waiter& waiter) {
  if (gpu.reservation) return !is_reserved_for(gpu, waiter);
  const bool would_join = waiter.demand.share && !gpu.tenants.empty() && gpu.tenants.front().share;
  return !would_join || !is_held_by(gpu, waiter.user);
}

sys::Time time_of_enough(const std::vector<Candidate>& candidates, const std::vector<sys::Time>& times,
                         int count) {
  if (count == 0) return sys::Time::min();
  std::map<int, std::vector<sys::Time>> by_model;
  for (std::size_t i = 0; i < candidates.size(); ++i) by_model[candidates[i].model].push_back(times[i]);
  sys::Time earliest = sys::Time::max();
  for (const auto& [model, own] : by_model) earliest = std::min(earliest, nth_earliest(own, count));
  return earliest;
}

sys::Time time_of_cpus(const std::vector<Cpu>& cpus, const Demand& demand, sys::Time now,
                       const EndGuess& guess) {
  std::vector<sys::Time> times;
  for (const CpuId cpu : demand.cpus) {
    const auto& tenant = cpus[cpu].tenant;
    times.push_back(tenant ? guess(*tenant) : now);
  }
  return std::max(now, nth_earliest(times, demand.cpu_count));
}

}  // namespace gpuden::policy
