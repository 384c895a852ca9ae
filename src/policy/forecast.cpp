#include "policy/forecast.hpp"

#include <algorithm>
#include <numeric>
#include <utility>

#include "policy/calendar.hpp"
#include "policy/holdings.hpp"
#include "policy/order.hpp"

namespace gpuden::policy {
namespace {

constexpr sys::Time kUnknown = sys::Time::max();

sys::Time certain_end(const Tenant& tenant) { return tenant.end.value_or(kUnknown); }

sys::Time end_of(sys::Time start, const Demand& demand) {
  if (!demand.time_limit || start > kUnknown - *demand.time_limit) return kUnknown;
  return start + *demand.time_limit;
}

// What the jobs ahead will do to one GPU.
struct Outlook {
  // While all of them choose among the same GPUs, it does not matter which each takes. So each is given those
  // that come free first, and this is when the GPU is free again.
  sys::Time free_if_alike = sys::Time::min();
  // Otherwise, any of them might take this very GPU.
  sys::Time free_at_worst = sys::Time::min();
  const Demand* last_rival = nullptr;
  bool rivals_are_alike = true;
};

// Plays the queue through, with every job running to its limit.
class Forecaster {
 public:
  // Borrowers can put off each start by `grace`.
  Forecaster(const State& state, sys::Duration grace)
      : state_(state), grace_(grace), outlooks_(state.gpus.size()), owner_waits_(state.gpus.size()) {
    for (const Waiter& waiter : state.waiters) {
      for (GpuId gpu = 0; gpu < state.gpus.size(); ++gpu) {
        if (is_reserved_for(state.gpus[gpu], waiter)) owner_waits_[gpu] = true;
      }
    }
  }

  sys::Time latest_start(const Waiter& waiter, const Verdict& verdict) {
    const Demand& demand = waiter.demand;
    // Only the first offer is firm: what that job takes can change the verdicts of those behind it.
    const Start* start = verdict.start();
    const bool starts_now = start != nullptr && !std::exchange(has_started_one_, true);
    const bool limit_may_bind = may_meet_limit(waiter);
    if (starts_now && start->backfills && demand.time_limit) {
      let_join(*start, end_of(state_.now, demand));
      return state_.now;
    }

    const bool is_alike = is_like_its_rivals(waiter);
    std::vector<sys::Time> times;
    for (const Candidate& each : demand.candidates) {
      const Outlook& outlook = outlooks_[each.gpu];
      times.push_back(std::max(time_of_certain_room(each, waiter),
                               is_alike ? outlook.free_if_alike : outlook.free_at_worst));
    }
    sys::Time time =
        std::max(time_of_enough(demand.candidates, times, demand.gpu_count), time_for_cpus(demand));
    if (start == nullptr && !verdict.wait()->stops.empty()) time = state_.now;
    if (time != kUnknown) time += grace_;
    if (limit_may_bind || may_meet_closure(demand, time)) time = kUnknown;
    if (starts_now) time = state_.now;
    occupy(demand, times, time, is_alike);
    return time;
  }

 private:
  // A job keeps no closed GPU, so any other may pass it there.
  [[nodiscard]] bool may_meet_closure(const Demand& demand, sys::Time time) const {
    return std::ranges::any_of(demand.candidates, [&](const Candidate& each) {
      const Gpu& gpu = state_.gpus[each.gpu];
      return gpu.is_drained || demand.named_reservation || may_be_booked_out(gpu, demand, state_.now, time);
    });
  }

  // The runs of a reservation's owner may pass others, and go on after the reservation's end.
  [[nodiscard]] sys::Time time_of_certain_room(const Candidate& candidate, const Waiter& waiter) const {
    const Gpu& gpu = state_.gpus[candidate.gpu];
    if (owner_waits_[candidate.gpu] && !is_reserved_for(gpu, waiter)) return kUnknown;
    return time_of_room(gpu, candidate, waiter, state_.now, certain_end);
  }

  // It is gone before the jobs ahead of it could start, but may delay those behind.
  void let_join(const Start& start, sys::Time end) {
    for (const GpuId gpu : start.offered_gpus) {
      Outlook& outlook = outlooks_[gpu];
      outlook.free_if_alike = std::max(outlook.free_if_alike, end);
      outlook.free_at_worst = std::max(outlook.free_at_worst, end);
    }
    if (!start.assumed_cpus.empty()) cpus_are_wanted_ = true;
  }

  [[nodiscard]] bool is_like_its_rivals(const Waiter& waiter) const {
    const Demand& demand = waiter.demand;
    return std::ranges::all_of(demand.candidates, [&](const Candidate& each) {
      const Outlook& outlook = outlooks_[each.gpu];
      const bool is_plain =
          each.model == demand.candidates.front().model && !state_.gpus[each.gpu].reservation;
      const bool has_same_choice =
          outlook.last_rival == nullptr || outlook.last_rival->candidates == demand.candidates;
      return is_plain && !demand.share && outlook.rivals_are_alike && has_same_choice;
    });
  }

  // The jobs behind leave enough CPUs only for the most demanding job ahead, so only the first can be sure.
  sys::Time time_for_cpus(const Demand& demand) {
    if (demand.cpu_count == 0) return state_.now;
    if (std::exchange(cpus_are_wanted_, true)) return kUnknown;
    return time_of_cpus(state_.cpus, demand, state_.now, certain_end);
  }

  // A job at its user's limit keeps nothing, so any other may pass it. The user's earlier jobs can take it
  // there, and so can later ones that start on GPUs which it does not keep, or that backfill.
  bool may_meet_limit(const Waiter& waiter) {
    const auto limit = state_.limit_of(waiter.user);
    if (!waiter.demand.is_under_limit || !limit) return false;
    const bool is_users_first = !wanted_.contains(waiter.user);
    wanted_[waiter.user] += waiter.demand.gpu_count;
    int room = *limit -
               std::max(count_held(state_.gpus, waiter.user),
                        count_held_in_bookings(state_, waiter.user, kUnknown)) -
               wanted_[waiter.user];
    for (auto other = state_.waiters.begin(); other != state_.waiters.end() && room >= 0; ++other) {
      const bool is_users_later = other->user == waiter.user && arrived_before(waiter, *other);
      const bool leaves_room = is_users_first && other->demand.candidates == waiter.demand.candidates;
      if (is_users_later && !leaves_room) room -= other->demand.gpu_count;
    }
    return room < 0;
  }

  void occupy(const Demand& demand, const std::vector<sys::Time>& times, sys::Time start, bool is_alike) {
    std::vector<std::size_t> by_time(times.size());
    std::iota(by_time.begin(), by_time.end(), 0);
    std::ranges::stable_sort(by_time, [&](auto left, auto right) { return times[left] < times[right]; });
    const sys::Time end = end_of(start, demand);
    int taken = 0;
    for (const std::size_t position : by_time) {
      Outlook& outlook = outlooks_[demand.candidates[position].gpu];
      const bool is_taken = ++taken <= demand.gpu_count;
      outlook.free_if_alike = std::max(outlook.free_if_alike, is_taken ? end : start);
      outlook.free_at_worst = std::max(outlook.free_at_worst, end);
      outlook.last_rival = &demand;
      outlook.rivals_are_alike = is_alike;
    }
  }

  const State& state_;
  sys::Duration grace_;
  std::vector<Outlook> outlooks_;
  std::vector<bool> owner_waits_;  // for each GPU: its reservation's owner has a job in the queue
  std::map<User, int> wanted_;
  bool cpus_are_wanted_ = false;
  bool has_started_one_ = false;
};

// Nothing if no job that runs or waits is resumable.
std::optional<sys::Duration> find_longest_grace(const State& state) {
  std::optional<sys::Duration> longest;
  for (const Waiter& waiter : state.waiters) longest = std::max(longest, waiter.demand.grace_to_stop);
  for (const Gpu& gpu : state.gpus) {
    for (const Tenant& tenant : gpu.tenants) {
      if (tenant.resumable) longest = std::max(longest, {tenant.resumable->grace});
    }
  }
  return longest;
}

}  // namespace

std::vector<sys::Deadline> forecast(const State& state, const std::vector<Verdict>& verdicts) {
  std::vector<sys::Deadline> starts(state.waiters.size());
  const auto grace = find_longest_grace(state);
  Forecaster forecaster(state, grace.value_or(0s));
  for (const WaiterId id : put_in_order(state)) {
    if (state.waiters[id].is_stopped || state.waiters[id].is_held) continue;
    const sys::Time time = forecaster.latest_start(state.waiters[id], verdicts[id]);
    if (time != kUnknown) starts[id] = time;
    // A job that is stopped waits again, before any of the rest perhaps.
    if (grace) break;
  }
  return starts;
}

}  // namespace gpuden::policy
