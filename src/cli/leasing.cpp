#include "cli/leasing.hpp"

#include <unistd.h>

#include "cli/output.hpp"
#include "cli/overview.hpp"
#include "sys/error.hpp"
#include "sys/format.hpp"
#include "sys/ranges.hpp"
#include "sys/text.hpp"

namespace gpuden::cli {
namespace {

std::string describe_need(const plan::Need& need) {
  std::vector<std::string> parts;
  if (need.gpu_count > 0) parts.push_back(sys::counted(need.gpu_count, "GPU"));
  if (need.cpu_count > 0) parts.push_back(sys::counted(need.cpu_count, "CPU"));
  return sys::join(parts, " and ");
}

// Who has what the job needs, on one line.
std::string describe_obstacles(const Situation& situation, const plan::Need& need) {
  const Overview overview(situation, ledger::Jobs::running);
  std::vector<std::pair<std::string, std::vector<host::GpuIndex>>> groups;
  for (const auto index : need.candidates) {
    const std::string holder = overview.describe(situation.host.at(index));
    if (groups.empty() || groups.back().first != holder) groups.emplace_back(holder, 0);
    groups.back().second.push_back(index);
  }
  std::vector<std::string> parts;
  parts.reserve(groups.size());
  for (const auto& [holder, gpus] : groups) parts.push_back(format("{}: {}", name_gpus(gpus), holder));
  for (const auto& job : overview.jobs()) {
    if (need.cpu_count == 0 || job.record.cpus.empty() || job.record.cpu_scope != situation.grant.cpu_scope)
      continue;
    parts.push_back(format("CPUs {}: {}", sys::format_ranges(job.record.cpus), owner_name(job)));
  }
  return sys::join(parts, "; ");
}

}  // namespace

ledger::Lease wait_for_lease(Situation& situation, Allotter& allotter, const Patience& patience) {
  const plan::Need& need = allotter.need();
  std::optional<ledger::Queue> queue(std::in_place, allotter.waiting(), allotter.terms());
  // Arriving twice is rare, and spares every other launch a listing of the ledger.
  if (queue->saw_reservation() && allotter.find_reservations())
    queue.emplace(allotter.waiting(), allotter.terms());
  const auto obstacles = [&] {
    if (!queue->at_users_limit()) return describe_obstacles(situation, need);
    return format("this host allows each user {} at a time",
                  sys::counted(situation.settings.max_gpus_per_user.value_or(0), "GPU"));
  };
  bool announced = false;
  const auto report = [&](std::size_t place) {
    allotter.expect_wait();
    if (patience.before_waiting) patience.before_waiting();
    if (patience.quiet || (announced && !is_terminal(STDERR_FILENO))) return;
    say(format("waiting for {}, place {} in the queue", describe_need(need), place));
    if (!std::exchange(announced, true)) say(obstacles());
  };
  const auto pick = [&](const ledger::Offer& offer) {
    const host::Machine::Busy busy(situation.machine, queue->chore());
    return allotter.pick(offer);
  };
  if (auto lease = queue->wait({pick, report}, patience.deadline())) return std::move(*lease);
  const auto waited = patience.longest.value_or(sys::Duration{});
  throw sys::Error(
      format(
          "busy: cannot get {} {}{}", describe_need(need),
          waited > sys::Duration{} ? "within " + config::format_duration(waited) : "now",
          queue->place() > 1 ? format(", behind {}", sys::counted(queue->place() - 1, "waiting job")) : ""),
      obstacles(), sys::Error::Kind::busy);
}

ledger::Founding found_group(Situation& situation, const plan::Request& request, ledger::Record identity,
                             const Patience& patience) {
  identity.id = ledger::new_job_id();
  Allotter allotter(situation, request, std::move(identity));
  ledger::Lease lease = wait_for_lease(situation, allotter, patience);
  return {allotter.running(), std::move(lease)};
}

}  // namespace gpuden::cli
