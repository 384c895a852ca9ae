#include "state/host_state.hpp"

#include <tuple>

#include "ledger/find.hpp"
#include "plan/need.hpp"
#include "policy/forecast.hpp"
#include "queue/policy_input.hpp"
#include "sys/format.hpp"
#include "sys/process.hpp"
#include "sys/text.hpp"

namespace gpuden::state {
namespace {

using Kind = grant::Pool::Kind;

sys::Duration seconds_since(sys::Time time, sys::Time now) {
  return std::chrono::floor<std::chrono::seconds>(std::max(now, time) - time);
}

std::optional<sys::Duration> seconds_until(sys::Deadline time, sys::Time now) {
  if (!time) return std::nullopt;
  return std::chrono::ceil<std::chrono::seconds>(std::max(*time, now) - now);
}

std::optional<User> find_user(std::optional<uid_t> uid, const Observation& seen) {
  if (!uid) return std::nullopt;
  if (!seen.recording) return User{uid, sys::user_name(*uid)};
  return User{.name = uid == Recording::kRecorder ? "someone" : format("other{}", *uid)};
}

std::vector<Job> list_running(const Observation& seen, const ledger::Contents& contents) {
  std::vector<const ledger::Holder*> holders;
  for (const auto& holder : contents.holders) holders.push_back(&holder);
  std::stable_sort(holders.begin(), holders.end(),
                   [](auto* left, auto* right) { return left->job.start < right->job.start; });
  std::vector<Job> jobs;
  for (const ledger::Holder* holder : holders) {
    const ledger::RunningJob& job = holder->job;
    jobs.push_back({.info = job.info,
                    .user = find_user(holder->owner.uid, seen),
                    .pid = job.info.follows ? job.info.follows : holder->owner.pid,
                    .gpus = from_ledger_keys(seen.host, job.gpus),
                    .cpus = job.cpus,
                    .time_left = seconds_until(job.end(), contents.now),
                    .is_in_other_container = holder->is_in_other_container});
    if (!holder->is_anonymous()) jobs.back().age = seconds_since(job.start, contents.now);
  }
  return jobs;
}

// A scheduler's job is taken at its word, but the ledger has checked the records of our own pool, so those
// come first.
std::vector<JobPosition> find_holders(const std::vector<Job>& running, host::GpuIndex gpu,
                                      const grant::Pool& pool) {
  std::vector<JobPosition> holders;
  for (JobPosition position = 0; position < running.size(); ++position) {
    const grant::Pool& its_pool = running[position].info.gpu_pool;
    const bool counts = its_pool == pool || (pool.is(Kind::host) && its_pool.is(Kind::grant));
    if (counts && sys::contains(running[position].gpus, gpu)) holders.push_back(position);
  }
  const auto rank = [&](JobPosition position) {
    return std::pair(running[position].info.gpu_pool != pool, running[position].info.is_reservation);
  };
  std::stable_sort(holders.begin(), holders.end(),
                   [&](auto left, auto right) { return rank(left) < rank(right); });
  return holders;
}

std::optional<JobPosition> find_job_of(pid_t pid, const std::vector<JobPosition>& holders,
                                       const std::vector<Job>& running) {
  if (holders.empty()) return std::nullopt;
  for (const auto& process : sys::ancestors(pid)) {
    for (const JobPosition holder : holders) {
      const Job& job = running[holder];
      if (process.name == ledger::keeper_title(job.info.id) || process.pid == job.pid) return holder;
    }
  }
  return std::nullopt;
}

GpuState find_state(const host::Gpu& gpu, const GpuStatus& status, const std::vector<Job>& running) {
  if (!status.holders.empty())
    return running[status.holders[0]].info.share ? GpuState::shared : GpuState::leased;
  if (gpu.unusable_because) return GpuState::unavailable;
  if (status.excluded_by) return GpuState::excluded;
  if (gpu.in_use()) return GpuState::unmanaged;
  return status.drain_note ? GpuState::drained : GpuState::free;
}

GpuStatus find_status(const Observation& seen, const host::Gpu& gpu, const std::vector<Job>& running) {
  GpuStatus status{.holders = find_holders(running, gpu.index, seen.grant.gpu_pool)};
  if (const auto* rule = plan::find_exclusion(gpu, seen.settings)) status.excluded_by = rule->file;
  if (const auto* drain = plan::find_drain(gpu, seen.settings);
      drain != nullptr && seen.grant.gpu_pool.is(Kind::host))
    status.drain_note = drain->note;
  status.state = find_state(gpu, status, running);
  for (const auto& process : gpu.usage.computing.value_or(std::vector<host::GpuProcess>{})) {
    Tenant& tenant = status.tenants.emplace_back(Tenant{process});
    if (!seen.is_this_host()) continue;
    tenant.user = find_user(sys::process_owner(process.pid), seen);
    tenant.job = find_job_of(process.pid, status.holders, running);
  }
  return status;
}

policy::State describe_queue(const Observation& seen, const ledger::Contents& contents,
                             const HostState& state) {
  queue::PolicyInput input(contents, site_rules(seen));
  // Inside a grant or a lease, a job does not mind what else works on its GPUs.
  if (seen.grant.names_its_gpus()) return input.state();
  for (const auto& gpu : state.host.gpus) {
    if (state.status(gpu).state == GpuState::unmanaged)
      input.note_outside_use({seen.grant.gpu_pool, gpu.key()});
  }
  return input.state();
}

std::vector<Job> list_waiting(const Observation& seen, const ledger::Contents& contents,
                              const policy::State& queue) {
  const auto verdicts = policy::decide(queue);
  const auto starts = policy::forecast(queue, verdicts);
  std::vector<Job> jobs;
  for (policy::WaiterId id = 0; id < verdicts.size(); ++id) {
    const ledger::Waiter& waiter = contents.waiters[id];
    std::vector<std::string> keys;
    for (const auto& gpu : waiter.job.gpus) keys.push_back(gpu.key);
    Prospect prospect{.gpu_count = waiter.job.gpu_count,
                      .cpu_count = waiter.job.cpu_count,
                      .place = verdicts[id].place,
                      .starts_within = seconds_until(starts[id], contents.now)};
    if (const policy::Wait* wait = verdicts[id].wait()) prospect.reason = wait->reason;
    jobs.push_back({.info = waiter.job.info,
                    .user = find_user(waiter.owner.uid, seen),
                    .pid = waiter.owner.pid,
                    .gpus = from_ledger_keys(seen.host, keys),
                    .age = seconds_since(waiter.job.ticket, contents.now),
                    .prospect = prospect});
  }
  const auto rank = [](const Job& job) {
    return std::tuple(job.info.gpu_pool, job.prospect.value_or(Prospect{}).place);
  };
  std::sort(jobs.begin(), jobs.end(),
            [&](const Job& left, const Job& right) { return rank(left) < rank(right); });
  return jobs;
}

std::vector<Booking> list_bookings(const Observation& seen, const ledger::Contents& contents) {
  std::vector<Booking> bookings;
  for (const ledger::Holder& each : contents.bookings) {
    const ledger::RunningJob& job = each.job;
    bookings.push_back({job.info.id, find_user(each.owner.uid, seen), from_ledger_keys(seen.host, job.gpus),
                        job.start - contents.now, job.info.terms.limit.value_or(sys::Duration{}),
                        job.info.note});
  }
  std::stable_sort(bookings.begin(), bookings.end(), [](const Booking& left, const Booking& right) {
    return left.starts_in < right.starts_in;
  });
  return bookings;
}

}  // namespace

const Job* HostState::find_waiting(std::string_view id) const {
  const auto found = std::find_if(jobs.begin(), jobs.end(),
                                  [&](const Job& job) { return !job.is_running() && job.info.id == id; });
  return found == jobs.end() ? nullptr : &*found;
}

bool HostState::is_kept_from(const Job& waiter, host::GpuIndex gpu) const {
  return std::any_of(jobs.begin(), jobs.end(), [&](const Job& other) {
    if (!other.prospect || !waiter.prospect || other.info.gpu_pool != waiter.info.gpu_pool) return false;
    const auto reason = other.prospect->reason;
    const bool keeps_nothing = reason == policy::Reason::stopped || reason == policy::Reason::users_limit ||
                               reason == policy::Reason::booked || reason == policy::Reason::drained;
    return other.prospect->place < waiter.prospect->place && !keeps_nothing && sys::contains(other.gpus, gpu);
  });
}

queue::SiteRules site_rules(const Observation& seen) {
  queue::SiteRules rules{.gpus_per_user = seen.settings.max_gpus_per_user};
  for (const auto& gpu : seen.host.gpus) {
    if (plan::find_drain(gpu, seen.settings) != nullptr) rules.drained.push_back(gpu.key());
  }
  return rules;
}

ledger::Contents read_contents(const Observation& seen) {
  if (seen.recording) return seen.recording->ledger;
  return ledger::read_ledger({.pool = seen.grant.gpu_pool, .gpus = all_ledger_keys(seen.host)}).contents;
}

HostState make_host_state(const Observation& seen, const ledger::Contents& contents) {
  HostState state{.host = seen.host,
                  .gpus_per_user = seen.settings.max_gpus_per_user,
                  .jobs = list_running(seen, contents)};
  if (!seen.recording)
    state.time = sys::seconds_since_1970() - sys::seconds_in(sys::Clock::now() - contents.now);
  state.bookings = list_bookings(seen, contents);
  for (const ledger::Runner& runner : contents.runners) {
    if (runner.sweep)
      state.sweeps.push_back(
          {runner.id, find_user(runner.owner.uid, seen), runner.sweep->info.program, runner.counts});
  }
  for (const auto& gpu : seen.host.gpus) state.statuses.push_back(find_status(seen, gpu, state.jobs));
  for (Job& job : list_waiting(seen, contents, describe_queue(seen, contents, state)))
    state.jobs.push_back(std::move(job));
  return state;
}

std::vector<std::string> what_is_unknown(const Observation& seen) {
  std::vector<std::string> lines = seen.settings.warnings;
  const host::Host& host = seen.host;
  if (host.unlisted_hardware) lines.push_back(*host.unlisted_hardware);
  if (host.driver_problem) lines.push_back(host.driver_problem->text);
  if (host.usage_problem)
    lines.push_back("memory, load and outside use are unknown: " + host.usage_problem->text);
  for (const auto& rule : seen.settings.exclude) {
    const auto matches = [&](const host::Gpu& gpu) { return gpu.matches(rule.selector); };
    if (std::none_of(host.gpus.begin(), host.gpus.end(), matches))
      lines.push_back(format("{} excludes '{}', which matches no GPU here", rule.file, rule.selector.text));
  }
  return lines;
}

}  // namespace gpuden::state
