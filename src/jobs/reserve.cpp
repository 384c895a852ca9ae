#include "jobs/reserve.hpp"

#include "jobs/accounting.hpp"
#include "jobs/leasing.hpp"
#include "jobs/preparation.hpp"
#include "launch/caller_state.hpp"
#include "launch/cancel.hpp"
#include "ledger/reservation.hpp"
#include "queue/attempts.hpp"
#include "sys/format.hpp"

namespace gpuden::jobs {
namespace {

// Whoever is in the queue for these GPUs waits for the user's own work to end, so passing them costs nobody.
std::optional<ledger::Lease> take_gpus_in_own_use(Allotter& allotter) {
  const auto own = allotter.find_gpus_in_own_use();
  if (own.empty() || std::ssize(own) < allotter.need().gpu_count) return std::nullopt;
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

void reserve(state::Observation host, JobSpec spec, const Listener& listener,
             const std::function<void(const Reservation&)>& tell) {
  if (!spec.time_limit)
    throw sys::Error("a reservation needs an end", "give one with -t, such as -t 2h",
                     sys::Error::Kind::usage);
  if (spec.request.gpu_count == 0) throw sys::Error("-g 0 reserves nothing", "", sys::Error::Kind::usage);
  if (spec.request.gpu_ids.empty()) spec.request.gpu_count = spec.request.gpu_count.value_or(1);
  launch::CallerState::take_over();
  const sys::Time arrival = sys::Clock::now();
  const sys::Duration length = *spec.time_limit;
  const PreparedJob job = prepare_request(std::move(host), std::move(spec));
  if (const std::string& source = job.seen.grant.source; !source.empty())
    throw sys::Error(format("cannot reserve inside {}, which has its own GPUs", source),
                     "reserve from a shell outside any job");

  Allotter allotter(
      job.seen, job.spec.request,
      {.is_reservation = true, .time_limit = length, .program = "reserve", .note = job.spec.note});
  auto lease = take_gpus_in_own_use(allotter);
  if (!lease) lease = wait_for_lease(allotter, {job.spec.longest_wait, listener});
  const ledger::RunningJob& running = allotter.allotted().job;
  // By its end, nobody is there to read a notice.
  ledger::hold_reservation(std::move(*lease), running,
                           [&] { record_end(allotter.seen(), running, arrival, {}); });

  // Only now, since a terminal that is on hold would keep us from ending it on time.
  try {
    tell({running.info.id, allotter.allotted().plan.allotment.gpus, length});
  } catch (const sys::Error&) {
    launch::cancel_job({.id = running.info.id, .user = geteuid(), .is_reservation = true});
    throw;
  }
}

}  // namespace gpuden::jobs
