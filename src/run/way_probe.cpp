#include "run/way_probe.hpp"

#include "policy/giving_way.hpp"
#include "state/own_use.hpp"
#include "state/status_reading.hpp"
#include "sys/format.hpp"

namespace gpuden::run {
namespace {

using policy::Summons;

std::optional<Summons> find_summons(policy::State queue, const ledger::RunningJob& lease,
                                    const policy::RecentUse& use) {
  queue.recent_use[geteuid()] = use.at(queue.now);
  return policy::find_summons(queue, lease.info.id);
}

// A waiter that is stopped, or that would find its other GPUs used outside gpuden, would not start. To find
// that out is slow, and wakes every waiter.
std::optional<std::string> confirm_waiter(const state::Observation& before, const ledger::RunningJob& lease,
                                          const policy::RecentUse& use) {
  host::LiveMachine machine;
  const state::Observation seen =
      state::with_usage(state::observe_host(machine, before.environment, before.settings));
  const ledger::Contents contents = state::read_contents(seen);
  const auto summons = find_summons(
      state::describe_queue(seen, contents, state::make_host_status(seen, contents)), lease, use);
  if (!summons || !summons->waiter) return std::nullopt;
  const ledger::Waiter& waiter = contents.waiters[*summons->waiter];
  const ledger::JobInfo& info = waiter.job.info;
  const auto user = waiter.user();
  return format("job {} of {}", info.sweep ? info.sweep->label() : info.id,
                user ? sys::user_name(*user) : "someone");
}

hold::WayReport look_at_queue(state::Observation seen, const ledger::RunningJob& lease) {
  seen.settings = config::load_settings(seen.environment);
  const ledger::Contents contents = ledger::read_contents({.detail = ledger::Detail::for_queue});
  const queue::PolicyInput input(contents, state::site_rules(seen));
  hold::WayReport report{.use = state::OwnUse().measure(seen, contents.holders, {})};
  const sys::Time end_of_protection = lease.start + input.state().protected_time;
  if (end_of_protection > contents.now) report.next_look = end_of_protection;

  const auto summons = find_summons(input.state(), lease, report.use);
  if (!summons) return report;
  std::optional<std::string> cause;
  if (summons->cause == Summons::Cause::waiter) {
    cause = confirm_waiter(seen, lease, report.use);
  } else if (sys::passed(summons->time)) {
    cause = summons->cause == Summons::Cause::drain ? "a drain" : "a booking";
  } else {
    report.next_look = sys::earliest(report.next_look, summons->time);
  }
  cause.value_or("").copy(report.gives_way_to.data(), report.gives_way_to.size() - 1);
  return report;
}

}  // namespace

hold::WayProbe make_way_probe(const state::Observation& seen, const ledger::RunningJob& lease) {
  if (!lease.info.is_resumable || !seen.is_this_host()) return {};
  return [&seen, &lease] { return look_at_queue(seen, lease); };
}

}  // namespace gpuden::run
