#include "run/leasing.hpp"

#include "queue/turn.hpp"
#include "run/confinement.hpp"
#include "run/entering.hpp"
#include "sys/format.hpp"
#include "sys/text.hpp"

namespace gpuden::run {
namespace {

Busy give_up(Allotter& allotter, const ledger::Contents& contents, sys::Duration waited) {
  Standing standing = allotter.find_standing(contents, {});
  const state::Wants wants = standing.job.wanted();
  const std::size_t ahead = standing.job.place.value_or(1) - 1;
  std::string message = format("busy: cannot get {} ", plan::name_counts(wants.gpus, wants.cpus));
  message += waited > sys::Duration{} ? "within " + config::format_duration(waited) : "now";
  if (ahead > 0) message += ", behind " + sys::counted(ahead, "waiting job");
  return {message, std::move(standing)};
}

}  // namespace

ledger::WaitingJob check_job(const PreparedJob& job) {
  ledger::WaitingJob wish = Allotter(job.seen, job.spec.request,
                                     {.info = {.terms = job.spec.terms}, .reservation = job.spec.reservation})
                                .describe();
  check_fits_reservation(wish);
  plan_workspace(job, wish.info.id, wish.gpu_count > 0);
  return wish;
}

ledger::Lease wait_for_lease(Allotter& allotter, const Patience& patience) {
  bool has_waited = false;
  const auto report = [&](const ledger::Contents& contents, std::size_t place, const sys::Chore& meanwhile) {
    const plan::Need& need = allotter.need();
    if (std::exchange(has_waited, true))
      return patience.listener.tell(Moved{need.gpu_count, need.cpu_count, place});
    allotter.expect_wait();
    if (patience.before_waiting) patience.before_waiting();
    if (patience.listener.hear) patience.listener.tell(Queued{allotter.find_standing(contents, meanwhile)});
  };
  auto result = queue::wait_for_turn(allotter, patience.deadline(), report);
  if (auto* lease = std::get_if<ledger::Lease>(&result)) return std::move(*lease);
  throw give_up(allotter, std::get<ledger::Contents>(result), patience.longest.value_or(sys::Duration{}));
}

hold::Founding found_group(const state::Observation& seen, const plan::Request& request,
                           const Identity& identity, const Patience& patience) {
  Allotter allotter(seen, request, identity);
  ledger::Lease lease = wait_for_lease(allotter, patience);
  open_to_owner(allotter, lease);
  return {allotter.allotted().job, std::move(lease)};
}

}  // namespace gpuden::run
