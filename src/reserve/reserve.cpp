#include "reserve/reserve.hpp"

#include <csignal>

#include "hold/detach.hpp"
#include "launch/caller_state.hpp"
#include "launch/cancel.hpp"
#include "launch/workload.hpp"
#include "ledger/find.hpp"
#include "plan/time_limits.hpp"
#include "queue/attempts.hpp"
#include "reserve/keeper.hpp"
#include "reserve/stored_booking.hpp"
#include "run/confinement.hpp"
#include "run/lasting.hpp"
#include "run/leasing.hpp"
#include "run/preparation.hpp"
#include "sys/exit_watch.hpp"
#include "sys/files.hpp"
#include "sys/format.hpp"
#include "sys/signals.hpp"
#include "sys/text.hpp"
#include "workspace/port.hpp"

namespace gpuden::reserve {
namespace {

bool is_any_closed(const run::Allotter& allotter) {
  ledger::Contents contents = ledger::read_contents({.detail = ledger::Detail::for_queue});
  contents.waiters = {{{allotter.describe()}}};
  const policy::State state = queue::PolicyInput(contents, allotter.rules()).state();
  const policy::Waiter& own = state.waiters[0];
  return std::ranges::any_of(own.demand.candidates, [&](const policy::Candidate& each) {
    return policy::find_closure(state.gpus[each.gpu], own, state.now).has_value();
  });
}

// Whoever is in the queue for these GPUs waits for the user's own work to end, so passing them costs nobody.
std::optional<ledger::Lease> take_gpus_in_own_use(run::Allotter& allotter) {
  const auto own = allotter.find_gpus_in_own_use();
  if (own.empty() || std::ssize(own) < allotter.need().gpu_count) return std::nullopt;
  if (is_any_closed(allotter)) return std::nullopt;
  queue::Offer offer;
  for (auto& key : state::ledger_keys(allotter.seen().host, own)) offer.gpus.push_back({std::move(key)});
  const queue::Choice choice = allotter.choose(offer, {});
  if (!choice.job) return std::nullopt;
  auto taken = queue::take_within_limit(*choice.job, 0, allotter.limit(), {});
  auto* lease = std::get_if<ledger::Lease>(&taken);
  if (lease == nullptr) return std::nullopt;
  return std::move(*lease);
}

run::PreparedJob prepare_lease(state::Observation host, run::JobSpec spec) {
  if (spec.request.gpu_count == 0) throw sys::usage_error("-g 0 reserves nothing");
  if (spec.request.gpu_ids.empty()) spec.request.gpu_count = spec.request.gpu_count.value_or(1);
  spec.fence = config::FenceMode::off;
  launch::CallerState::take_over();
  return run::prepare_request(std::move(host), std::move(spec));
}

ledger::Lease take_or_wait(run::Allotter& allotter, const run::JobSpec& spec, const run::Listener& listener) {
  auto lease = take_gpus_in_own_use(allotter);
  if (!lease) lease = run::wait_for_lease(allotter, {spec.longest_wait, listener});
  run::open_to_owner(allotter, *lease);
  return std::move(*lease);
}

Reservation describe(const run::Allotter& allotter, plan::Plan plan) {
  const ledger::JobInfo& info = allotter.allotted().job.info;
  plan.variables.merge(plan.masks.variables);
  Reservation reservation{.id = info.id,
                          .gpus = plan.allotment.gpus,
                          .length = info.terms.limit,
                          .exports = {plan.variables, plan.unset_beside(plan.variables), plan.notices}};
  for (const auto uuid : sys::split(plan.variables["GPUDEN_UUIDS"], ','))
    reservation.uuids.emplace_back(uuid);
  if (plan.masks.notice) reservation.exports.notices.push_back(*plan.masks.notice);
  return reservation;
}

sys::Process find_own_process(pid_t pid) {
  const auto process = sys::find_process(pid);
  if (!process || process->zombie) throw sys::Error(format("there is no process {}", pid));
  if (geteuid() != 0 && sys::process_owner(pid) != geteuid())
    throw sys::Error(format("process {} is another user's", pid));
  return *process;
}

bool divides_cpus(const sys::Process& process, const sys::Environment& environment) {
  const std::string line = sys::read_file(sys::process_folder(process.pid) + "/cmdline").value_or("");
  const auto words = sys::split(line, '\0');
  return launch::read_workload({words.begin(), words.end()}, environment).threading ==
         plan::Threading::divided;
}

// The queue does not know the followed process, so a child of ours ends the wait if that one dies.
ledger::Lease wait_while(const sys::Process& followed, run::Allotter& allotter, const run::JobSpec& spec,
                         const run::Listener& listener) {
  const sys::AskedChild watcher([&, waiter = getpid()] {
    sys::ExitWatch(followed).await();
    kill(waiter, SIGKILL);
    return std::string();
  });
  return take_or_wait(allotter, spec, listener);
}

}  // namespace

run::PreparedJob prepare_reservation(state::Observation host, run::JobSpec spec) {
  if (!spec.terms.limit)
    throw sys::usage_error("a reservation needs an end", "give one with -t, such as -t 2h");
  if (spec.request.share) throw sys::usage_error("--share needs --while");
  run::PreparedJob job = prepare_lease(std::move(host), std::move(spec));
  if (const std::string& source = job.seen.grant.source; !source.empty())
    throw sys::Error(format("cannot reserve inside {}, which has its own GPUs", source),
                     "reserve from a shell outside any job");
  hold::check_can_detach();

  return job;
}

void tell_or_give_back(const Reservation& reservation, const ReserveHooks& hooks) {
  try {
    hooks.tell(reservation);
  } catch (const sys::Error&) {
    launch::cancel_jobs({{.id = reservation.id, .user = geteuid(), .is_reservation = true}});
    forget_stored_booking(reservation.id);
    throw;
  }
}

run::Identity identify_reservation(const run::JobSpec& spec) {
  return {{.is_reservation = true, .terms = spec.terms, .program = "reserve", .note = spec.note}};
}

void reserve(state::Observation host, run::JobSpec spec, const ReserveHooks& hooks) {
  const sys::Time arrival = sys::Clock::now();
  const run::PreparedJob job = prepare_reservation(std::move(host), std::move(spec));
  run::prepare_reservation_to_last(hooks.listener);
  run::Allotter allotter(job.seen, job.spec.request, identify_reservation(job.spec));
  ledger::Lease lease = take_or_wait(allotter, job.spec, hooks.listener);
  const std::string title = ledger::keeper_title(allotter.allotted().job.info.id);
  hold::detach({title, lease.descriptors(), hold::Outlives::logout}, [&](const hold::Settled& settled) {
    keep_reservation(lease, allotter, {arrival, hooks.warn_later}, settled);
  });
  lease.release();
  lease.job_started();
  // Only now, since a terminal that is on hold would keep us from ending it on time.
  tell_or_give_back(describe(allotter, allotter.allotted().plan), hooks);
  const state::Observation& seen = allotter.seen();
  if (sys::overlap(allotter.allotted().plan.allotment.gpus, plan::find_short_gpus(seen.host, seen.settings)))
    hooks.listener.notice("give your runs a -t, since it has a GPU that is " +
                          plan::describe_short_gpus(seen.settings));
}

// The keeper holds the lease, and copies of it wait in a backup that the followed process may have open too.
// The keeper empties that before it lets go, so neither a stopped process nor its forked children prolong the
// lease. If the keeper is killed, the copies last until that process closes the backup or dies.
void reserve_while(pid_t followed, state::Observation host, run::JobSpec spec, const ReserveHooks& hooks) {
  const sys::Time arrival = sys::Clock::now();
  const sys::Process process = find_own_process(followed);
  if (divides_cpus(process, host.environment)) spec.request.workload.threading = plan::Threading::divided;
  const run::PreparedJob job = prepare_lease(std::move(host), std::move(spec));
  run::Allotter allotter(
      job.seen, job.spec.request,
      {{.terms = job.spec.terms, .program = process.name, .note = job.spec.note, .follows = followed}});
  ledger::Lease lease = wait_while(process, allotter, job.spec, hooks.listener);
  // A caller that gives up from now on still learns of the lease, and can release it.
  sys::block_all_signals();

  plan::Plan plan = allotter.allotted().plan;
  const std::string& id = allotter.allotted().job.info.id;
  plan.variables["GPUDEN_JOB"] = id;
  std::vector<sys::Fd> companions;
  if (sys::Fd port = workspace::plan_port(plan, run::find_peers(job), job.seen.environment))
    companions.push_back(std::move(port));
  lease.attach(std::move(companions));

  hold::FdBackup backup;
  std::vector<int> kept = lease.descriptors();
  backup.put(kept);
  kept.push_back(backup.fd());
  hold::detach({ledger::keeper_title(id), kept}, [&](const hold::Settled& settled) {
    keep_reservation(lease, allotter, {arrival, hooks.warn_later, process, &backup}, settled);
  });
  lease.release();
  lease.job_started();
  Reservation reservation = describe(allotter, std::move(plan));
  reservation.safeguard = backup.fd();
  tell_or_give_back(reservation, hooks);
}

}  // namespace gpuden::reserve
