#include "run/allotter.hpp"

#include "host/cpus.hpp"
#include "host/fence_support.hpp"
#include "host/usage.hpp"
#include "plan/choose.hpp"
#include "plan/time_limits.hpp"
#include "run/inspection.hpp"
#include "state/sharers.hpp"
#include "state/status_reading.hpp"
#include "sys/format.hpp"
#include "sys/process.hpp"
#include "sys/text.hpp"

namespace gpuden::run {

using host::GpuIndex;
using state::from_ledger_keys;
using state::ledger_keys;

Allotter::Allotter(state::Observation seen, plan::Request request, const Identity& identity)
    : seen_(std::move(seen)), request_(std::move(request)), identity_(identity), info_(identity.info) {
  if (info_.id.empty()) info_.id = ledger::new_job_id();
  info_.gpu_pool = seen_.grant.gpu_pool;
  info_.cpu_pool = seen_.grant.cpu_pool;
  info_.user = seen_.user();
  info_.share = request_.share;
  info_.batch_key = seen_.grant.key;

  if (request_.min_memory || request_.share) ask_driver(seen_.host.reachable(), {});
  determine_need();
  settle_time_limit();
  info_.is_resumable = info_.is_resumable && takes_from_host();
  if (!seen_.host.gpus.empty()) host::read_fence_support(seen_.machine, seen_.host);
  if (need_.gpu_count > 1) host::read_bridges(seen_.machine, seen_.host);
  if (need_.cpu_count > 0) host::read_cores(seen_.machine, seen_.host.cpus);
}

// Inside a job, the scheduler or the outer run has applied the limits. A booking was checked when it was
// made.
void Allotter::settle_time_limit() {
  const bool leases_something = need_.gpu_count > 0 || need_.cpu_count > 0;
  const bool is_exempt = !leases_something || !seen_.grant.source.empty() || identity_.booked_until ||
                         identity_.is_common_to_ranks;
  const auto holder = info_.is_reservation ? plan::Leaseholder::reservation : plan::Leaseholder::job;
  const auto asked = identity_.info.terms.limit;
  info_.terms.limit = is_exempt ? asked : plan::settle_time_limit(asked, holder, seen_.settings);
  request_.is_long = !identity_.booked_until && !plan::is_short(info_.terms.limit, seen_.settings);
  if (seen_.settings.short_gpus > 0) determine_need();
}

void Allotter::extend(sys::Duration more) {
  if (!info_.terms.limit) throw sys::Error("it has no time limit");
  const auto before = std::exchange(identity_.info.terms.limit, *info_.terms.limit + more);
  try {
    settle_time_limit();
  } catch (const sys::Error&) {
    identity_.info.terms.limit = before;
    settle_time_limit();
    throw;
  }
}

bool Allotter::takes_from_host() const {
  return need_.gpu_count > 0 && info_.gpu_pool.is(grant::Pool::Kind::host) && seen_.grant.source.empty();
}

int Allotter::model_of(const host::Gpu& gpu) const {
  if (!need_.one_model || need_.mixes_rather_than_waits) return 0;
  const auto is_alike = [&](GpuIndex other) { return plan::same_model(gpu, seen_.host.at(other)); };
  const auto& candidates = need_.candidates;
  return static_cast<int>(std::ranges::find_if(candidates, is_alike) - candidates.begin());
}

ledger::WaitingJob Allotter::describe() const {
  // Its GPUs are closed to all others, so a limit would leave them idle. It was checked when it was made.
  const bool is_booked = identity_.booked_until.has_value();
  ledger::WaitingJob job{.info = info_,
                         .ticket = identity_.ticket.value_or(sys::Time{}),
                         .gpu_count = need_.gpu_count,
                         .cpu_count = need_.cpu_count,
                         .order = seen_.settings.order,
                         .is_under_limit = takes_from_host() && !is_booked && seen_.settings.own_rule().gpus,
                         .is_held = identity_.is_held,
                         .is_booked = is_booked};
  if (takes_from_host() && !info_.is_reservation) {
    job.may_use_reservations = !identity_.is_detached || identity_.reservation;
    job.named_reservation = identity_.reservation;
  }
  if (need_.cpu_count > 0) job.cpus = seen_.host.cpus.allowed;
  for (const GpuIndex index : need_.candidates) {
    const host::Gpu& gpu = seen_.host.at(index);
    ledger::WantedGpu& wanted = job.gpus.emplace_back(ledger::WantedGpu{gpu.key(), model_of(gpu)});
    // The ledger counts in MiB.
    if (request_.share) wanted.capacity = plan::capacity(gpu, seen_.grant) / config::kMiB * config::kMiB;
  }
  return job;
}

std::optional<queue::Limit> Allotter::limit() const {
  const auto limit = seen_.settings.own_rule().gpus;
  if (!limit) return std::nullopt;
  return queue::Limit{limit->value, state::all_ledger_keys(seen_.host)};
}

// A slip in a settings file must not cost everyone their place, so the job then keeps the last good ones.
bool Allotter::follow_settings() {
  if (!seen_.is_this_host()) return false;
  try {
    auto files = config::read_settings_files(seen_.environment);
    settings_problem_.reset();
    const auto lapse = seen_.settings.next_lapse;
    const bool has_lapsed_rule = lapse && *lapse <= time(nullptr);
    if (files == seen_.settings.files && !has_lapsed_rule) return false;
    seen_.settings = config::parse_settings(std::move(files));
  } catch (const sys::Error& error) {
    settings_problem_ = error.what();
    return false;
  }
  seen_.host.ignored_programs = seen_.settings.ignore_programs;
  request_.is_long = false;
  determine_need();
  settle_time_limit();
  return true;
}

void Allotter::expect_wait() {
  if (!presence_) presence_ = host::read_presence(seen_.machine, seen_.host);
}

void Allotter::catch_up() {
  if (!presence_) return;
  host::note_changes(seen_.machine, seen_.host, *presence_);
  seen_.host.usage_problem.reset();  // the driver may answer by now
}

void Allotter::ask_driver(const std::vector<GpuIndex>& gpus, const sys::Chore& meanwhile) {
  const host::Machine::Busy busy(seen_.machine, meanwhile);
  host::read_usage(seen_.machine, seen_.host, gpus);
  for (const GpuIndex gpu : gpus) asked_at_[gpu] = sys::Clock::now();
}

std::vector<GpuIndex> Allotter::in_own_use(std::vector<GpuIndex> gpus) const {
  if (!reserves_by_name()) return {};
  const auto is_own = [&](const host::GpuProcess& process) {
    return sys::process_owner(process.pid) == geteuid() && (!info_.follows || process.pid == info_.follows);
  };
  std::erase_if(gpus, [&](GpuIndex index) {
    const auto& processes = seen_.host.at(index).usage.computing;
    return !processes || processes->empty() || !std::ranges::all_of(*processes, is_own);
  });
  return gpus;
}

std::vector<GpuIndex> Allotter::find_gpus_in_own_use() {
  if (reserves_by_name()) ask_driver(need_.candidates, {});
  return in_own_use(need_.candidates);
}

// The ledger knows only what sharers have declared. The driver must have been asked.
Strings Allotter::find_crowded_gpus(const queue::Offer& offer) {
  const auto has_sharers = [](const queue::OfferedGpu& gpu) { return gpu.declared > 0; };
  if (!request_.share || !seen_.grant.source.empty() || std::ranges::none_of(offer.gpus, has_sharers))
    return {};
  const state::HostStatus status = state::make_host_status(seen_, state::read_contents(seen_));
  Strings crowded;
  for (const auto& offered : offer.gpus) {
    for (const auto index : from_ledger_keys(seen_.host, {offered.key})) {
      const bool fits = state::count_taken(status, index) + *request_.share <=
                        plan::capacity(seen_.host.at(index), seen_.grant);
      if (has_sharers(offered) && !fits) crowded.push_back(offered.key);
    }
  }
  return crowded;
}

// Tells the need which of the offered GPUs are reserved, or have sharers.
void Allotter::note_company(const queue::Offer& offer) {
  for (const auto& offered : offer.gpus) {
    for (const auto index : from_ledger_keys(seen_.host, {offered.key})) {
      if (offered.reserved_key) need_.reserved.push_back(index);
      if (offered.declared > 0) need_.declared[index] = offered.declared;
    }
  }
}

void Allotter::allot(const std::vector<GpuIndex>& gpus, const queue::Offer& offer) {
  host::Host& host = seen_.host;
  if (need_.cpu_count > 0) host::read_near_cpus(seen_.machine, host, gpus);
  const plan::Allotment allotment{.gpus = gpus,
                                  .cpus = plan::choose_cpus(need_.cpu_count, host, gpus, offer.cpus),
                                  .leaves_masks = need_.leaves_masks,
                                  .expects_company = !need_.declared.empty() || !need_.reserved.empty()};
  plan::Plan plan = plan::make_plan(request_, allotment, host, seen_.grant, seen_.environment);
  const auto& warnings = seen_.settings.warnings;
  sys::append(plan.notices, warnings);
  if (settings_problem_)
    plan.notices.push_back("the job goes by earlier settings, since " + *settings_problem_);

  ledger::RunningJob job{.info = info_,
                         .start = sys::Clock::now(),
                         .gpus = ledger_keys(host, gpus),
                         .cpus = allotment.cpus,
                         .threads = plan.budget.threads,
                         .promise = offer.promise,
                         .borrowed_with = offer.borrowed_with};
  if (identity_.booked_until)
    job.info.terms.limit = std::max(*identity_.booked_until - job.start, sys::Duration(1));
  for (const auto& offered : offer.gpus) {
    if (offered.reserved_key && sys::contains(job.gpus, offered.key))
      job.reserved_keys.push_back(*offered.reserved_key);
  }
  allotted_ = {std::move(job), std::move(plan)};
}

queue::Choice Allotter::choose(const queue::Offer& offer, const sys::Chore& meanwhile) {
  Strings keys;
  for (const auto& offered : offer.gpus) keys.push_back(offered.key);
  const auto offered = from_ledger_keys(seen_.host, keys);
  catch_up();
  determine_need();
  const bool has_a_choice = !need_.accepts_busy || need_.gpu_count < std::ssize(offered);
  std::vector<GpuIndex> known = offered;
  if (has_a_choice) {
    const host::Machine::Busy busy(seen_.machine, meanwhile);
    note_company(offer);
    known = inspect_offer(seen_, request_, need_, offered);
    for (const GpuIndex gpu : known) asked_at_[gpu] = sys::Clock::now();
  }

  // The driver may have found a GPU broken.
  determine_need();
  note_company(offer);
  need_.own_use = in_own_use(offered);
  if (Strings crowded = find_crowded_gpus(offer); !crowded.empty()) return {.crowded = std::move(crowded)};
  if (const auto gpus = plan::choose_gpus(need_, seen_.host, known)) {
    allot(*gpus, offer);
    return {.job = allotted_.job};
  }
  queue::Choice refusal;
  for (const GpuIndex index : offered) {
    if (plan::is_taken_outside(need_, seen_.host.at(index)))
      refusal.in_use.push_back(seen_.host.at(index).key());
  }
  return refusal;
}

Strings Allotter::still_in_use(const Strings& gpus, const sys::Chore& meanwhile) {
  catch_up();
  auto indices = from_ledger_keys(seen_.host, gpus);
  ask_driver(indices, meanwhile);
  const auto own = in_own_use(indices);
  std::erase_if(indices,
                [&](GpuIndex index) { return !seen_.host.at(index).in_use() || sys::contains(own, index); });
  return ledger_keys(seen_.host, indices);
}

policy::RecentUse Allotter::measure_use(const std::vector<ledger::Holder>& holders,
                                        const sys::Chore& meanwhile) {
  // A share counts as its part of the GPU's memory, whose size may take a question to the driver.
  for (const auto& holder : holders) {
    if (!holder.job.info.share || holder.user() != seen_.user()) continue;
    for (const GpuIndex gpu : from_ledger_keys(seen_.host, holder.job.gpus)) {
      if (!seen_.host.at(gpu).memory && !asked_at_.contains(gpu)) ask_driver({gpu}, meanwhile);
    }
  }
  return own_use_.measure(seen_, holders, meanwhile);
}

Standing Allotter::find_standing(const ledger::Contents& contents, const sys::Chore& meanwhile) {
  state::HostStatus state = state::make_host_status(seen_, contents);
  // Only the driver can tell whether a GPU without a lease is free.
  std::vector<GpuIndex> unsure = need_.candidates;
  std::erase_if(unsure, [&](GpuIndex index) {
    const bool is_fresh = asked_at_.contains(index) && !sys::passed(asked_at_[index] + 1s);
    return is_fresh || !state.at(index).holders.empty();
  });
  if (!unsure.empty()) {
    ask_driver(unsure, meanwhile);
    state = state::make_host_status(seen_, contents);
  }
  const auto is_own = [&](const state::JobStatus& job) { return !job.is_running() && job.id == info_.id; };
  const auto own = std::ranges::find_if(state.jobs, is_own);
  if (own == state.jobs.end()) throw sys::Error(format("job {} is missing from the queue", info_.id));
  state::JobStatus job = *own;
  return {std::move(state), std::move(job)};
}

}  // namespace gpuden::run
