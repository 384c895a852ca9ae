#pragma once

#include <rapidcheck.h>

#include <set>

#include "policy/decide.hpp"
#include "policy/holdings.hpp"
#include "support.hpp"
#include "sys/text.hpp"

// Random hosts and queues for the policy, and a clock to play them through with.
namespace gpuden::test {

using namespace std::chrono_literals;

constexpr int kUsers = 4;
constexpr policy::Bytes kCapacity = 8;
constexpr sys::Duration kGrace = 2min;

inline int any_below(int limit) { return *rc::gen::resize(100, rc::gen::inRange(0, limit)); }
inline bool one_in(int chances) { return any_below(chances) == 0; }
inline sys::Duration any_length() { return 1min * (1 + any_below(90)); }

struct Features {
  bool jobs_without_limit = true;
  bool users_limit = true;
  bool reservations = true;
  bool troubles = true;  // outside use, stopped jobs, and jobs that go by arrival
  bool resumable_jobs = true;
};

// For a counterexample. Times are in minutes from now.
inline std::string describe(const policy::State& state) {
  const auto when = [&](sys::Deadline time) {
    return time ? std::to_string((*time - state.now) / 1min) : "never";
  };
  const auto who = [&](const policy::Tenant& tenant) {
    return format(" [{} of user {}, share {}, from {} until {}{}]", tenant.id, tenant.user.value_or(99),
                  tenant.share.value_or(0), when(tenant.start), when(tenant.end),
                  !tenant.resumable                 ? ""
                  : tenant.resumable->borrowed_with ? ", borrowed"
                                                    : ", resumable");
  };
  std::string text = format("limit {}", state.gpus_per_user.value_or(0));
  for (const auto& [user, use] : state.recent_use) text += format(", use {}", use);
  for (const auto& gpu : state.gpus) {
    text += gpu.is_barred ? "\nGPU, barred" : "\nGPU";
    if (gpu.reservation)
      text += " reserved" + who({.user = gpu.reservation->owner, .end = gpu.reservation->end});
    for (const auto& tenant : gpu.tenants) text += who(tenant);
  }
  for (const auto& cpu : state.cpus) text += "\nCPU" + (cpu.tenant ? who(*cpu.tenant) : "");
  const auto verdicts = policy::decide(state);
  for (policy::WaiterId id = 0; id < verdicts.size(); ++id) {
    const policy::Waiter& waiter = state.waiters[id];
    const policy::Demand& demand = waiter.demand;
    text += format("\njob {} of user {}, place {}, for {}, share {}: {} CPUs and {} of", waiter.id,
                   waiter.user.value_or(99), verdicts[id].place, demand.time_limit.value_or(0min) / 1min,
                   demand.share.value_or(0), demand.cpu_count, demand.gpu_count);
    for (const auto& each : demand.candidates) text += format(" {}{}", each.gpu, each.model == 0 ? "a" : "b");
    if (demand.grace_to_stop) text += ", resumable";
    if (const policy::Wait* wait = verdicts[id].wait())
      text += format("; waits for {} {}", static_cast<int>(wait->reason), sys::join(wait->stops, " "));
  }
  return text + "\n";
}

class Lab {
 public:
  explicit Lab(Features features)
      : features_(features), has_resumable_jobs_(features.resumable_jobs && one_in(2)) {
    state.gpus.resize(1 + any_below(6));
    state.cpus.resize(4);
    for (std::size_t gpu = 0; gpu < state.gpus.size(); ++gpu) models_.push_back(one_in(4) ? 1 : 0);
    if (features.users_limit && one_in(3)) state.gpus_per_user = 1 + any_below(3);
    if (state.gpus_per_user && one_in(2)) state.gpus_of_user[any_below(kUsers)] = 1 + any_below(4);
    for (uid_t user = 0; user < kUsers; ++user) state.recent_use[user] = 1000.0 * any_below(5);
    for (auto& gpu : state.gpus) occupy(gpu);
    for (auto& cpu : state.cpus) {
      if (one_in(4)) cpu.tenant = any_tenant();
    }
    for (int count = 1 + any_below(8); count > 0; --count) arrive(any_below(kUsers));
    RC_LOG(describe(state));
  }

  // The job can be met on an idle host, as `run` checks before it queues.
  policy::Waiter& arrive(uid_t user) {
    policy::Demand demand{.may_use_reservations = true, .is_under_limit = state.gpus_per_user.has_value()};
    std::map<int, int> of_model;
    int most = 0;
    for (policy::GpuId gpu = 0; gpu < state.gpus.size(); ++gpu) {
      if (one_in(5)) continue;
      demand.candidates.push_back({gpu, models_[gpu], kCapacity});
      most = std::max(most, ++of_model[models_[gpu]]);
    }
    most = std::min(most, state.limit_of(user).value_or(most));
    if (most > 0) demand.gpu_count = one_in(2) ? 1 : 1 + any_below(most);
    std::erase_if(demand.candidates,
                  [&](const policy::Candidate& each) { return of_model[each.model] < demand.gpu_count; });
    if (demand.gpu_count == 1 && one_in(3)) demand.share = 1 + any_below(kCapacity);
    if (demand.gpu_count == 0 || one_in(5)) {
      demand.cpus = {0, 1, 2, 3};
      demand.cpu_count = 1 + any_below(4);
    }
    if (!features_.jobs_without_limit || one_in(2)) demand.time_limit = any_length();
    if (has_resumable_jobs_ && one_in(2)) demand.grace_to_stop = kGrace;

    policy::Waiter waiter{.id = format("{:04}", ++arrivals_),
                          .user = user,
                          .ticket = state.now - 1s + 1ns * arrivals_,
                          .demand = demand};
    if (features_.troubles) {
      waiter.is_stopped = one_in(12);
      waiter.is_held = one_in(12);
      if (one_in(30)) waiter.order = policy::QueueOrder::arrival;
    }
    return state.waiters.emplace_back(waiter);
  }

  // One after the other, as real jobs do, each on any GPUs of its offer.
  void start_jobs() {
    while (true) {
      const auto verdicts = policy::decide(state);
      const auto first = std::find_if(verdicts.begin(), verdicts.end(), [](const policy::Verdict& verdict) {
        return verdict.start() != nullptr && !verdict.start()->after;
      });
      if (first == verdicts.end()) return ask_to_leave(verdicts);
      const auto waiter = state.waiters.begin() + (first - verdicts.begin());
      move_in(*waiter, *first->start());
      started.try_emplace(waiter->id, state.now);
      state.waiters.erase(waiter);
    }
  }

  // Jobs run to their limit. One without a limit ends at any time.
  void pass(sys::Duration time) {
    state.now += time;
    for (const std::string& id : std::exchange(leaving, {})) stop(id);
    const auto has_ended = [&](const policy::Tenant& tenant) {
      return tenant.end ? *tenant.end <= state.now : one_in(20);
    };
    for (auto& gpu : state.gpus) {
      std::erase_if(gpu.tenants, has_ended);
      if (gpu.reservation && gpu.reservation->end <= state.now) gpu.reservation.reset();
    }
    for (auto& cpu : state.cpus) {
      if (cpu.tenant && has_ended(*cpu.tenant)) cpu.tenant.reset();
    }
  }

  // It waits again with its old ticket, unless it ran from the beginning.
  void stop(const std::string& id) {
    const auto is_it = [&](const policy::Tenant& tenant) { return tenant.id == id; };
    for (auto& gpu : state.gpus) std::erase_if(gpu.tenants, is_it);
    for (auto& cpu : state.cpus) {
      if (cpu.tenant && is_it(*cpu.tenant)) cpu.tenant.reset();
    }
    if (const auto waiter = running_.extract(id)) state.waiters.push_back(waiter.mapped());
  }

  void pass_to_next_end() {
    sys::Deadline next;
    if (!leaving.empty()) next = state.now + kGrace;
    for (const auto& gpu : state.gpus) {
      for (const auto& tenant : gpu.tenants) next = sys::earliest(next, tenant.end);
      if (gpu.reservation) next = sys::earliest(next, gpu.reservation->end);
    }
    for (const auto& cpu : state.cpus) {
      if (cpu.tenant) next = sys::earliest(next, cpu.tenant->end);
    }
    RC_ASSERT(next.has_value());
    pass(next.value_or(state.now) - state.now);
  }

  policy::State state{.now = sys::Time(1000h)};
  std::map<std::string, sys::Time> started;  // for the first time
  std::set<std::string> leaving;

 private:
  void ask_to_leave(const std::vector<policy::Verdict>& verdicts) {
    for (const policy::Verdict& verdict : verdicts)
      leaving.insert(verdict.wait()->stops.begin(), verdict.wait()->stops.end());
    for (auto& gpu : state.gpus) {
      for (auto& tenant : gpu.tenants) {
        if (!leaving.contains(tenant.id)) continue;
        RC_ASSERT(tenant.resumable.has_value());
        if (tenant.resumable) tenant.resumable->is_leaving = true;
      }
    }
  }

  [[nodiscard]] policy::Tenant any_tenant() {
    policy::Tenant tenant{.user = any_below(kUsers),
                          .start = state.now - (one_in(4) ? 30 : 1) * any_length(),
                          .id = format("old{}", ++arrivals_)};
    if (has_resumable_jobs_ && one_in(2)) tenant.resumable = {kGrace};
    if (!features_.jobs_without_limit || one_in(2)) tenant.end = state.now + any_length();
    return tenant;
  }

  void occupy(policy::Gpu& gpu) {
    if (features_.reservations && one_in(6)) {
      gpu.reservation = {any_below(kUsers), state.now + any_length()};
    } else if (one_in(2)) {
      gpu.tenants.push_back(any_tenant());
      if (one_in(3)) gpu.tenants.back().share = 1 + any_below(kCapacity);
    } else {
      gpu.is_barred = features_.troubles && one_in(8);
    }
  }

  void move_in(const policy::Waiter& waiter, const policy::Start& start) {
    const policy::Demand& demand = waiter.demand;
    policy::Tenant tenant{.user = waiter.user, .share = demand.share, .start = state.now, .id = waiter.id};
    if (demand.grace_to_stop && demand.gpu_count > 0)
      tenant.resumable = {kGrace, start.borrows ? sys::Deadline(waiter.ticket) : std::nullopt};
    running_[waiter.id] = waiter;
    running_[waiter.id].order = policy::QueueOrder::fair;  // it reads the settings anew
    if (demand.time_limit) tenant.end = state.now + *demand.time_limit;
    std::vector<policy::GpuId> pool = start.offered_gpus;
    const int model = pool.empty() ? 0 : models_[pool[any_below(static_cast<int>(pool.size()))]];
    std::erase_if(pool, [&](policy::GpuId gpu) { return models_[gpu] != model; });
    RC_ASSERT(std::ssize(pool) >= demand.gpu_count);
    for (int taken = 0; taken < demand.gpu_count; ++taken) {
      const auto gpu = pool.begin() + any_below(static_cast<int>(pool.size()));
      state.gpus[*gpu].tenants.push_back(tenant);
      pool.erase(gpu);
    }
    for (const policy::CpuId cpu : start.assumed_cpus) {
      RC_ASSERT(!state.cpus[cpu].tenant);
      state.cpus[cpu].tenant = tenant;
    }
  }

  Features features_;
  bool has_resumable_jobs_;
  std::map<std::string, policy::Waiter> running_;
  std::vector<int> models_;
  int arrivals_ = 0;
};

}  // namespace gpuden::test
