#include "state/status_reading.hpp"

#include <tuple>

#include "ledger/find.hpp"
#include "plan/need.hpp"
#include "plan/time_limits.hpp"
#include "policy/expectation.hpp"
#include "policy/forecast.hpp"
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

std::string name_user(std::optional<uid_t> uid, const Observation& seen) {
  if (!uid) return "";
  if (!seen.recording) return sys::user_name(*uid);
  return uid == Recording::kRecorder ? "someone" : format("other{}", *uid);
}

JobStatus describe_job(const Observation& seen, const ledger::JobInfo& info, const ledger::Owner& owner) {
  JobStatus job{.id = info.id,
                .uid = seen.recording ? std::nullopt : owner.uid,
                .user = name_user(owner.uid, seen),
                .pid = owner.pid,
                .note = info.note,
                .program = info.program,
                .reservation = info.is_reservation,
                .share_bytes = info.share,
                .inside = info.gpu_pool.outer_job(),
                .resumable = info.is_resumable,
                .terms = info.terms,
                .gpu_pool = info.gpu_pool,
                .cpu_pool = info.cpu_pool};
  if (info.sweep) {
    job.sweep = info.sweep->id;
    job.line = info.sweep->line;
  }
  return job;
}

std::vector<JobStatus> list_running(const Observation& seen, const ledger::Contents& contents) {
  std::vector<ledger::Holder> holders = contents.holders;
  std::ranges::stable_sort(holders, {}, [](const ledger::Holder& holder) { return holder.job.start; });
  std::vector<JobStatus> jobs;
  for (const ledger::Holder& holder : holders) {
    const ledger::RunningJob& running = holder.job;
    JobStatus& job = jobs.emplace_back(describe_job(seen, running.info, holder.owner));
    if (running.info.follows) job.pid = running.info.follows;
    job.gpus = from_ledger_keys(seen.host, running.gpus);
    job.cpus = running.cpus;
    if (!holder.is_anonymous()) job.age_seconds = seconds_since(running.start, contents.now);
    job.seconds_left = seconds_until(running.end(), contents.now);
    job.giving_way = holder.is_leaving;
    job.in_other_container = holder.is_in_other_container;
  }
  return jobs;
}

// A scheduler's job is taken at its word, but the ledger has checked the records of our own pool, so those
// come first.
std::vector<JobPosition> find_holders(const std::vector<JobStatus>& running, GpuIndex gpu,
                                      const grant::Pool& pool) {
  std::vector<JobPosition> holders;
  for (JobPosition position = 0; position < running.size(); ++position) {
    const grant::Pool& its_pool = running[position].gpu_pool;
    const bool counts = its_pool == pool || (pool.is(Kind::host) && its_pool.is(Kind::grant));
    if (counts && sys::contains(running[position].gpus, gpu)) holders.push_back(position);
  }
  std::ranges::stable_sort(holders, {}, [&](JobPosition position) {
    return std::pair(running[position].gpu_pool != pool, running[position].reservation);
  });
  return holders;
}

JobStatus* find_job_of(pid_t pid, const std::vector<JobPosition>& holders, std::vector<JobStatus>& running) {
  if (holders.empty()) return nullptr;
  for (const auto& process : sys::ancestors(pid)) {
    for (const JobPosition holder : holders) {
      JobStatus& job = running[holder];
      if (process.name == ledger::keeper_title(job.id) || process.pid == job.pid) return &job;
    }
  }
  return nullptr;
}

// It also adds each one's memory to its job's.
std::vector<ProcessStatus> list_processes(const Observation& seen,
                                          const std::vector<host::GpuProcess>& computing,
                                          const std::vector<JobPosition>& holders,
                                          std::vector<JobStatus>& running) {
  std::vector<ProcessStatus> processes;
  for (const host::GpuProcess& found : computing) {
    ProcessStatus& process = processes.emplace_back(ProcessStatus{found.pid, found.memory});
    if (!seen.is_this_host()) continue;
    process.user = name_user(sys::process_owner(found.pid), seen);
    JobStatus* job = find_job_of(found.pid, holders, running);
    if (job == nullptr) continue;
    process.job = job->id;
    if (!found.memory) continue;
    job->memory_used_bytes = job->memory_used_bytes.value_or(0) + *found.memory;
    if (job->share_bytes) job->exceeds_share = job->memory_used_bytes > job->share_bytes;
  }
  return processes;
}

GpuState find_state(const host::Gpu& gpu, const GpuStatus& status, const std::vector<JobStatus>& running) {
  if (!status.holders.empty())
    return running[status.holders[0]].share_bytes ? GpuState::shared : GpuState::leased;
  if (gpu.unusable_because) return GpuState::unavailable;
  if (!status.excluded_by.empty()) return GpuState::excluded;
  if (gpu.in_use()) return GpuState::unmanaged;
  return status.drain ? GpuState::drained : GpuState::free;
}

// Nothing for a GPU without a lease, or whose use is unknown.
std::optional<bool> is_idle(const GpuStatus& gpu, const std::vector<JobStatus>& running) {
  // A job that loads its data, or a person who has just sat down, is not idle yet.
  constexpr sys::Duration kWarmUp = 5min;
  const bool has_no_process = gpu.processes && gpu.processes->empty();
  const bool is_use_known = gpu.load_percent || has_no_process;
  if (gpu.holders.empty() || !is_use_known) return std::nullopt;
  const auto is_warm = [&](JobPosition holder) { return running[holder].age_seconds >= kWarmUp; };
  return gpu.load_percent.value_or(0) == 0 && std::ranges::all_of(gpu.holders, is_warm);
}

GpuStatus describe_gpu(const Observation& seen, const host::Gpu& gpu, std::vector<JobStatus>& running) {
  GpuStatus status{.index = gpu.index,
                   .vendor = gpu.vendor,
                   .pci = gpu.pci.text(),
                   .uuid = gpu.uuid,
                   .model = gpu.model,
                   .integrated = gpu.integrated,
                   .reason = gpu.unusable_because,
                   .memory_total_bytes = gpu.memory,
                   .memory_used_bytes = gpu.usage.memory,
                   .load_percent = gpu.usage.load_percent,
                   .display = gpu.display,
                   .holders = find_holders(running, gpu.index, seen.grant.gpu_pool),
                   .drives_display = gpu.drives_display()};
  if (gpu.parent) status.parent = gpu.parent->index;
  if (!status.holders.empty()) status.job = running[status.holders[0]].id;
  if (const auto* rule = plan::find_exclusion(gpu, seen.settings)) status.excluded_by = rule->file;
  const auto* drain = plan::find_drain(gpu, seen.settings);
  if (drain != nullptr && seen.grant.gpu_pool.is(Kind::host)) status.drain = drain->note;
  if (const auto* next = plan::find_next_drain(gpu, seen.settings))
    status.drain_in_seconds = std::chrono::seconds(next->from.value_or(0) - time(nullptr));
  if (sys::contains(plan::find_short_gpus(seen.host, seen.settings), gpu.index))
    status.longest_job_seconds = seen.settings.short_time.value_or(config::kUsualShortTime);
  if (gpu.usage.computing)
    status.processes = list_processes(seen, *gpu.usage.computing, status.holders, running);
  status.state = find_state(gpu, status, running);
  status.idle = is_idle(status, running);
  return status;
}

queue::PolicyInput make_policy_input(const Observation& seen, const ledger::Contents& contents,
                                     const HostStatus& status) {
  queue::PolicyInput input(contents, site_rules(seen));
  // Inside a grant or a lease, a job does not mind what else works on its GPUs.
  if (seen.grant.names_its_gpus()) return input;
  for (const auto& gpu : seen.host.gpus) {
    if (status.at(gpu.index).state == GpuState::unmanaged)
      input.note_outside_use({seen.grant.gpu_pool, gpu.key()});
  }
  for (const JobStatus& job : status.jobs) {
    if (job.exceeds_share == true) input.note_memory_use(job.id, job.memory_used_bytes.value_or(0));
  }
  return input;
}

void explain_wait(JobStatus& job, const policy::Wait& wait, const policy::State& queue,
                  const policy::Waiter& waiter) {
  job.waits_for = wait.reason;
  job.set_aside = wait.is_set_aside;
  job.in_the_way = wait.stops;
  const bool is_first = !wait.kept.empty() || wait.is_set_aside;
  if (!is_first || wait.reason != policy::Reason::gpus_held || waiter.demand.gpu_count < 2) return;
  if (const auto id = policy::find_job_in_the_way(queue, waiter)) job.in_the_way = {*id};
}

void mark_kept(HostStatus& status, const Observation& seen, queue::PolicyInput& input,
               const policy::Wait& wait, const std::string& waiter) {
  for (const host::Gpu& gpu : seen.host.gpus) {
    GpuStatus& shown = status.gpus.at(config::number(gpu.index));
    if (shown.state != GpuState::free ||
        !sys::contains(wait.kept, input.find_gpu(seen.grant.gpu_pool, gpu.key())))
      continue;
    shown.state = GpuState::kept;
    shown.kept_for = waiter;
  }
}

void add_waiting(HostStatus& status, const Observation& seen, const ledger::Contents& contents) {
  queue::PolicyInput input = make_policy_input(seen, contents, status);
  const policy::State queue = input.state();
  const auto verdicts = policy::decide(queue);
  const auto starts = policy::forecast(queue, verdicts);
  std::vector<JobStatus> jobs;
  for (policy::WaiterId id = 0; id < verdicts.size(); ++id) {
    const ledger::WaitingJob& waiting = contents.waiters[id].job;
    Strings keys;
    for (const auto& gpu : waiting.gpus) keys.push_back(gpu.key);

    JobStatus& job = jobs.emplace_back(describe_job(seen, waiting.info, contents.waiters[id].owner));
    job.state = JobState::waiting;
    job.age_seconds = seconds_since(waiting.ticket, contents.now);
    job.wants = {waiting.gpu_count, from_ledger_keys(seen.host, keys), waiting.cpu_count};
    job.place = verdicts[id].place;
    job.gpu_limit = queue.limit_of(queue.waiters[id].user);
    job.has_everyones_limit = job.gpu_limit == queue.gpus_per_user;
    if (const policy::Wait* wait = verdicts[id].wait()) {
      explain_wait(job, *wait, queue, queue.waiters[id]);
      if (!wait->kept.empty()) mark_kept(status, seen, input, *wait, job.id);
    }
    job.starts_within_seconds = seconds_until(starts[id], contents.now);
  }
  std::ranges::sort(jobs, {}, [](const JobStatus& job) { return std::tie(job.gpu_pool, job.place); });
  sys::append(status.jobs, jobs);
}

std::vector<BookingStatus> list_bookings(const Observation& seen, const ledger::Contents& contents) {
  std::vector<BookingStatus> bookings;
  for (const ledger::Holder& each : contents.bookings) {
    const ledger::RunningJob& job = each.job;
    bookings.push_back({.id = job.info.id,
                        .user = name_user(each.owner.uid, seen),
                        .gpus = from_ledger_keys(seen.host, job.gpus),
                        .starts_in_seconds = job.start - contents.now,
                        .seconds = job.info.terms.limit.value_or(sys::Duration{}),
                        .note = job.info.note});
    if (!seen.recording) bookings.back().start = sys::to_date(job.start);
  }
  std::ranges::stable_sort(bookings, {}, &BookingStatus::starts_in_seconds);
  return bookings;
}

}  // namespace

queue::SiteRules site_rules(const Observation& seen) {
  const config::Settings& settings = seen.settings;
  queue::SiteRules rules{.gpus_per_user = settings.max_gpus_per_user,
                         .protected_time = settings.protected_time.value_or(config::kUsualProtectedTime)};
  for (const auto& [uid, rule] : settings.users) {
    if (rule.gpus) rules.gpus_of_user[uid] = rule.gpus->value;
  }
  for (const auto& gpu : seen.host.gpus) {
    if (plan::find_drain(gpu, settings) != nullptr) rules.drained.push_back(gpu.key());
    if (const auto* next = plan::find_next_drain(gpu, settings))
      rules.next_drains[gpu.key()] = sys::from_date(next->from.value_or(0));
  }
  return rules;
}

policy::State describe_queue(const Observation& seen, const ledger::Contents& contents,
                             const HostStatus& status) {
  return make_policy_input(seen, contents, status).state();
}

ledger::Contents read_contents(const Observation& seen) {
  if (seen.recording) return seen.recording->ledger;
  return ledger::read_contents({.pool = seen.grant.gpu_pool, .gpus = all_ledger_keys(seen.host)});
}

HostStatus make_host_status(const Observation& seen, const ledger::Contents& contents) {
  HostStatus status{.host = seen.host.name,
                    .jobs = list_running(seen, contents),
                    .bookings = list_bookings(seen, contents),
                    .is_seen_from_container = seen.host.hides_processes};
  if (!seen.recording) status.time = time(nullptr);
  for (const ledger::Runner& runner : contents.runners) {
    if (!runner.sweep) continue;
    status.sweeps.push_back(
        {runner.id, name_user(runner.owner.uid, seen), runner.sweep->info.program, runner.counts});
  }
  for (const auto& gpu : seen.host.gpus) status.gpus.push_back(describe_gpu(seen, gpu, status.jobs));
  add_waiting(status, seen, contents);
  return status;
}

Strings what_is_unknown(const Observation& seen) {
  Strings lines = seen.settings.warnings;
  const host::Host& host = seen.host;
  if (host.unlisted_hardware) lines.push_back(*host.unlisted_hardware);
  if (host.driver_problem) lines.push_back(host.driver_problem->text);
  if (host.usage_problem)
    lines.push_back("memory, load and outside use are unknown: " + host.usage_problem->text);
  for (const auto& rule : seen.settings.exclude) {
    const auto matches = [&](const host::Gpu& gpu) { return gpu.matches(rule.selector); };
    if (std::ranges::none_of(host.gpus, matches))
      lines.push_back(format("{} excludes '{}', which matches no GPU here", rule.file, rule.selector.text));
  }
  return lines;
}

}  // namespace gpuden::state
