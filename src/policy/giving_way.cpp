#include "policy/giving_way.hpp"

#include <algorithm>
#include <cmath>
#include <tuple>

#include "policy/order.hpp"
#include "policy/round.hpp"
#include "sys/text.hpp"

namespace gpuden::policy {
namespace {

constexpr double kMargin = 2;
// Each costs several rounds.
constexpr int kMostWaitersTried = 4;

struct Stoppable {
  Tenant tenant;
  Resumable terms;
  bool is_in_debt = false;
  int gpus = 0;
};

// Those on a reserved GPU are in nobody's way but their own user's.
std::vector<Stoppable> list_resumable_jobs(const State& state) {
  std::map<std::string, Stoppable> by_id;
  for (const Gpu& gpu : state.gpus) {
    for (const Tenant& tenant : gpu.tenants) {
      if (tenant.resumable && !gpu.reservation)
        ++by_id.try_emplace(tenant.id, Stoppable{tenant, *tenant.resumable, is_in_debt(state, tenant)})
              .first->second.gpus;
    }
  }
  std::vector<Stoppable> jobs;
  jobs.reserve(by_id.size());
  for (const auto& [id, job] : by_id) jobs.push_back(job);

  // Those whose stop costs the least come first.
  std::ranges::stable_sort(jobs, {}, [&](const Stoppable& job) {
    const sys::Duration age = state.now - job.tenant.start.value_or(state.now);
    return std::tuple(!job.terms.is_leaving, !job.is_in_debt, job.gpus,
                      -use_that_counts(state, job.tenant.user), age);
  });
  return jobs;
}

bool has_had_its_turn(const State& state, const Tenant& tenant, const Waiter& waiter) {
  const bool is_protected = state.now < tenant.start.value_or(state.now) + state.protected_time;
  const double use = use_that_counts(state, tenant.user);
  return !is_protected && !std::isinf(use) && use > kMargin * use_that_counts(state, waiter.user);
}

bool may_be_stopped_for(const State& state, const Stoppable& job, const Waiter& waiter) {
  if (job.terms.is_leaving) return true;
  const bool would_come_too_late = waiter.gives_up && *waiter.gives_up < state.now + job.terms.grace;
  if (would_come_too_late) return false;
  const bool has_borrowed_from_it = job.is_in_debt && is_ahead_of_borrower(state, waiter, job.tenant);
  return has_borrowed_from_it || has_had_its_turn(state, job.tenant, waiter);
}

// By another job of its user that is starting just now, perhaps since jobs were stopped for that one.
bool may_reach_limit_first(const State& state, const std::vector<Verdict>& verdicts, const Waiter& waiter) {
  if (!state.limit_of(waiter.user)) return false;
  for (WaiterId id = 0; id < verdicts.size(); ++id) {
    if (verdicts[id].start() != nullptr && state.waiters[id].user == waiter.user) return true;
  }
  return false;
}

// The state's last waiter is the one in question.
bool starts_without(State state, const Strings& jobs) {
  const auto is_gone = [&](const Tenant& tenant) { return sys::contains(jobs, tenant.id); };
  for (Gpu& gpu : state.gpus) std::erase_if(gpu.tenants, is_gone);
  for (Cpu& cpu : state.cpus) {
    if (cpu.tenant && is_gone(*cpu.tenant)) cpu.tenant.reset();
  }
  // What another job keeps could be lent to a third before this one's turn.
  const Verdict verdict = decide_round(state).back();
  return verdict.start() != nullptr && !verdict.start()->backfills;
}

// As few of the first of these as will do, or none.
Strings choose_jobs(const State& up_to_waiter, const Strings& eligible) {
  Strings chosen;
  for (const std::string& job : eligible) {
    chosen.push_back(job);
    if (!starts_without(up_to_waiter, chosen)) continue;
    for (auto position = std::ssize(chosen) - 2; position >= 0; --position) {
      Strings fewer = chosen;
      fewer.erase(fewer.begin() + position);
      if (starts_without(up_to_waiter, fewer)) chosen = std::move(fewer);
    }
    return chosen;
  }
  return {};
}

State without_those_behind(const State& state, const std::vector<WaiterId>& order, WaiterId last) {
  State shorter = state;
  shorter.waiters.clear();
  for (const WaiterId id : order) {
    shorter.waiters.push_back(state.waiters[id]);
    if (id == last) break;
  }
  return shorter;
}

std::optional<Summons> find_summons_by_calendar(const State& state, const Gpu& gpu, const Tenant& tenant) {
  std::optional<Summons> first;
  const auto must_leave_by = [&](sys::Time time, Summons::Cause cause) {
    const sys::Time notice = time - tenant.resumable.value_or(Resumable{}).grace;
    const bool ends_in_time = tenant.end && *tenant.end <= time;
    if (!ends_in_time && (!first || notice < first->time)) first = {cause, notice};
  };
  if (gpu.is_drained) must_leave_by(state.now, Summons::Cause::drain);
  if (gpu.next_drain) must_leave_by(*gpu.next_drain, Summons::Cause::drain);
  for (const Booking& booking : gpu.bookings) {
    const bool works_in_it = is_same_user(booking.owner, tenant.user) && tenant.start >= booking.start;
    if (!works_in_it && booking.end > state.now) must_leave_by(booking.start, Summons::Cause::booking);
  }
  return first;
}

}  // namespace

std::optional<Stops> plan_stops(const State& state, const std::vector<Verdict>& verdicts) {
  const std::vector<Stoppable> resumable = list_resumable_jobs(state);
  if (resumable.empty() || common_order(state) != QueueOrder::fair) return std::nullopt;

  const std::vector<WaiterId> order = put_in_order(state);
  int tried = 0;
  for (const WaiterId id : order) {
    const Wait* wait = verdicts[id].wait();
    if (wait == nullptr) continue;
    const bool is_first_somewhere = !wait->kept.empty() || wait->is_set_aside;
    if (!is_first_somewhere) continue;
    const bool has_begun = resumable.front().terms.is_leaving;
    if (!has_begun && may_reach_limit_first(state, verdicts, state.waiters[id])) continue;

    Strings eligible;
    for (const Stoppable& job : resumable) {
      if (may_be_stopped_for(state, job, state.waiters[id])) eligible.push_back(job.tenant.id);
    }
    if (eligible.empty()) continue;
    Strings jobs = choose_jobs(without_those_behind(state, order, id), eligible);
    if (!jobs.empty()) return Stops{id, std::move(jobs)};
    if (++tried == kMostWaitersTried) break;
  }
  return std::nullopt;
}

std::optional<Summons> find_summons(const State& state, const std::string& job) {
  const std::vector<Verdict> verdicts = decide(state);
  for (WaiterId id = 0; id < verdicts.size(); ++id) {
    const Wait* wait = verdicts[id].wait();
    if (wait != nullptr && sys::contains(wait->stops, job))
      return Summons{Summons::Cause::waiter, state.now, id};
  }
  std::optional<Summons> first;
  for (const Gpu& gpu : state.gpus) {
    const auto tenant = std::ranges::find(gpu.tenants, job, &Tenant::id);
    if (tenant == gpu.tenants.end() || !tenant->resumable) continue;
    const auto summons = find_summons_by_calendar(state, gpu, *tenant);
    if (summons && (!first || summons->time < first->time)) first = summons;
  }
  return first;
}

}  // namespace gpuden::policy
