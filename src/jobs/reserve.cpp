#include "jobs/reserve.hpp"

#include "jobs/accounting.hpp"
#include "jobs/leasing.hpp"
#include "jobs/load_probe.hpp"
#include "jobs/preparation.hpp"
#include "launch/caller_state.hpp"
#include "launch/cancel.hpp"
#include "launch/reservation.hpp"
#include "ledger/find.hpp"
#include "queue/attempts.hpp"
#include "sys/format.hpp"

namespace gpuden::jobs {
namespace {

bool is_any_closed(const Allotter& allotter) {
  ledger::Contents contents = ledger::read_ledger({.detail = ledger::Detail::for_queue}).contents;
  contents.waiters = {{{allotter.describe()}}};
  const policy::State state = queue::Picture(contents, allotter.rules()).state();
  const policy::Waiter& own = state.waiters[0];
  return std::any_of(own.demand.candidates.begin(), own.demand.candidates.end(),
                     [&](const policy::Candidate& each) {
                       return policy::find_closure(state.gpus[each.gpu], own, state.now).has_value();
                     });
}

// Whoever is in the queue for these GPUs waits for the user's own work to end, so passing them costs nobody.
std::optional<ledger::Lease> take_gpus_in_own_use(Allotter& allotter) {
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

}  // namespace

PreparedJob prepare_reservation(state::Observation host, JobSpec spec) {
  if (!spec.time_limit)
    throw sys::Error("a reservation needs an end", "give one with -t, such as -t 2h",
                     sys::Error::Kind::usage);
  if (spec.request.gpu_count == 0) throw sys::Error("-g 0 reserves nothing", "", sys::Error::Kind::usage);
  if (spec.request.gpu_ids.empty()) spec.request.gpu_count = spec.request.gpu_count.value_or(1);
  launch::CallerState::take_over();
  PreparedJob job = prepare_request(std::move(host), std::move(spec));
  if (const std::string& source = job.seen.grant.source; !source.empty())
    throw sys::Error(format("cannot reserve inside {}, which has its own GPUs", source),
                     "reserve from a shell outside any job");

  return job;
}

void tell_or_give_back(const Reservation& reservation, const ReserveHooks& hooks) {
  try {
    hooks.tell(reservation);
  } catch (const sys::Error&) {
    launch::cancel_jobs({{.id = reservation.id, .user = geteuid(), .is_reservation = true}});
    throw;
  }
}

void keep_reservation(ledger::Lease& lease, const Allotter& allotter, sys::Time arrival,
                      const ReserveHooks& hooks, const sys::Settled& settled) {
  const ledger::RunningJob& running = allotter.allotted().job;
  // By its end, nobody is there to read a notice.
  const auto record = [&](policy::IdleTime idle_time) {
    record_end(allotter.seen(), running, arrival, {}, idle_time);
  };
  launch::keep_reservation(lease, running,
                           {make_load_probe(allotter.seen(), running), hooks.warn_later, record}, settled);
}

void reserve(state::Observation host, JobSpec spec, const ReserveHooks& hooks) {
  const sys::Time arrival = sys::Clock::now();
  const PreparedJob job = prepare_reservation(std::move(host), std::move(spec));
  Allotter allotter(job.seen, job.spec.request,
                    {.is_reservation = true,
                     .time_limit = job.spec.time_limit,
                     .program = "reserve",
                     .note = job.spec.note});
  auto lease = take_gpus_in_own_use(allotter);
  if (!lease) lease = wait_for_lease(allotter, {job.spec.longest_wait, hooks.listener});

  const ledger::JobInfo& info = allotter.allotted().job.info;
  sys::detach(ledger::keeper_title(info.id), lease->descriptors(), [&](const sys::Settled& settled) {
    keep_reservation(*lease, allotter, arrival, hooks, settled);
  });
  lease.reset();
  // Only now, since a terminal that is on hold would keep us from ending it on time.
  tell_or_give_back(
      {info.id, allotter.allotted().plan.allotment.gpus, info.time_limit.value_or(sys::Duration{})}, hooks);
}

}  // namespace gpuden::jobs
