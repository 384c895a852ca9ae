#include "backend/cancel.hpp"

#include <unistd.h>

#include <set>

#include "launch/cancel.hpp"
#include "ledger/find.hpp"
#include "ledger/joining.hpp"
#include "ledger/runner_names.hpp"
#include "reserve/stored_booking.hpp"
#include "sys/error.hpp"
#include "sys/format.hpp"
#include "sys/text.hpp"

// Runners are told first, so that they start nothing more and do not try again. Then the signals go out,
// which need nobody's help. What a runner had just started is found in the next round.
namespace gpuden::backend {
namespace {

using launch::CancelTarget;

// A waiter's record lives only in the waiter, so if it still names that pid afterwards, the process is the
// one.
std::optional<sys::Process> find_listener(const std::string& address, const ledger::Owner& owner) {
  auto process = sys::find_process(owner.pid.value_or(0));
  if (!process || sys::process_owner(process->pid) != owner.uid) return std::nullopt;
  const ledger::Contact again = ledger::contact(address);
  if (!again.connection || again.owner().pid != process->pid) return std::nullopt;
  return process;
}

CancelTarget target_of(const ledger::JobInfo& info, const ledger::Owner& owner) {
  return {.id = info.id,
          .user = owner.uid.value_or(info.user.value_or(geteuid())),
          .is_reservation = info.is_reservation,
          .grace = info.terms.grace_or_usual()};
}

void tell_runner(const JobName& name, const std::string& reason) {
  const ledger::Contact runner = ledger::contact_runner(name.id);
  const auto process = ledger::find_living_runner(runner);
  if (!process) return;
  const bool is_runners = sys::process_owner(process->pid) == runner.owner().uid;
  if (process->stopped && is_runners) sys::send_signal(*process, SIGCONT);
  ledger::send_control(runner, {.amount = static_cast<std::int64_t>(name.line.value_or(0)), .text = reason},
                       5s);
}

// Waiting ones first, or they would start on what the others give back.
std::vector<CancelTarget> list_targets(const std::vector<Members>& jobs, const std::string& reason) {
  std::vector<CancelTarget> targets;
  for (const Members& job : jobs) {
    for (const ledger::Waiter* waiter : job.waiters)
      targets.emplace_back(target_of(waiter->job.info, waiter->owner)).waiter =
          find_listener(waiter->address, waiter->owner);
    if (job.booking == nullptr || !job.waiters.empty()) continue;
    ledger::send_control(ledger::contact(job.booking->address), {.text = reason}, ledger::kPatience);
    targets.push_back(target_of(job.booking->job.info, job.booking->owner));
  }
  for (const Members& job : jobs) {
    for (const ledger::Holder* holder : job.holders) {
      ledger::send_control(ledger::contact(holder->address), {.text = reason}, ledger::kPatience);
      targets.push_back(target_of(holder->job.info, holder->owner));
    }
  }
  return targets;
}

// They end with the job that they were submitted in, and must know why.
void tell_inner_runners(const ledger::Contents& contents, const JobName& outer, const std::string& reason) {
  std::set<std::string> keepers;
  for (const ledger::Holder* holder : find_members(contents, outer).holders)
    keepers.insert(ledger::keeper_title(holder->job.info.id));
  if (keepers.empty()) return;
  for (const ledger::Runner& runner : contents.runners) {
    const auto is_keeper = [&](const sys::Process& process) { return keepers.contains(process.name); };
    if (runner.owner.pid && std::ranges::any_of(sys::ancestors(*runner.owner.pid), is_keeper))
      tell_runner({runner.id},
                  format("with the outer job {}{}{}", outer.label(), reason.empty() ? "" : ": ", reason));
  }
}

bool is_from_reserve(const ledger::JobInfo& info) { return info.is_reservation || info.follows; }

bool is_reservation(const Members& job) {
  if (job.booking != nullptr) return true;
  if (!job.holders.empty()) return is_from_reserve(job.holders[0]->job.info);
  return !job.waiters.empty() && is_from_reserve(job.waiters[0]->job.info);
}

}  // namespace

std::vector<Cancellable> find_own_jobs(const Strings& typed) {
  const std::vector<JobName> names = find_jobs(typed, Among::all);
  const ledger::Contents contents = ledger::read_contents();
  std::vector<Cancellable> jobs;
  for (const JobName& name : names) jobs.push_back({name, is_reservation(find_own_members(contents, name))});
  return jobs;
}

std::vector<Cancellable> find_own_reservations(const Strings& typed) {
  std::vector<Cancellable> found = find_own_jobs(typed);
  for (const Cancellable& each : found) {
    if (!each.is_reservation)
      throw sys::Error(format("{} is a job, not a reservation", each.name.label()),
                       "`gpuden cancel` ends a job");
  }
  if (!typed.empty()) return found;
  // Of the leases that follow a process, only the caller's own: another may be in the midst of its work.
  if (const auto around = ledger::find_lease_of_ancestor()) found.push_back({{around->info.id}, true});
  // Whoever is done for today still wants Friday's booking.
  const ledger::Contents contents = ledger::read_contents();
  for (const auto* holders : {&contents.holders, &contents.bookings}) {
    for (const ledger::Holder& each : *holders) {
      const bool has_begun = each.job.start <= contents.now;
      if (each.job.info.is_reservation && has_begun && each.owner.uid == geteuid())
        found.push_back({{each.job.info.id}, true});
    }
  }
  return found;
}

std::vector<Cancellable> find_all_own_jobs() {
  const ledger::Contents contents = ledger::read_contents();
  std::set<std::string> titles_above;
  for (const sys::Process& process : sys::ancestors()) titles_above.insert(process.name);
  std::set<std::string> ids;
  const auto add = [&](const std::string& id, const ledger::Owner& owner) {
    const bool is_around_us =
        titles_above.contains(ledger::keeper_title(id)) || titles_above.contains(ledger::runner_title(id));
    if (owner.uid == geteuid() && !id.empty() && !is_around_us) ids.insert(id);
  };
  // A scheduler's jobs are ended through the scheduler.
  const auto add_job = [&](const ledger::JobInfo& info, const ledger::Owner& owner) {
    if (!is_from_reserve(info) && info.batch_key.empty()) add(info.sweep ? info.sweep->id : info.id, owner);
  };
  for (const auto& runner : contents.runners) add(runner.id, runner.owner);
  contents.for_each_job(add_job);

  std::vector<Cancellable> jobs;
  for (const auto& id : ids) jobs.push_back({{id}});
  return jobs;
}

bool drop_unrestored_booking(const std::string& id) {
  const ledger::Contents contents = ledger::read_contents();
  return find_members(contents, {id}).has_only_runner() && reserve::forget_stored_booking(id);
}

void cancel(const std::vector<Cancellable>& jobs, const std::string& reason) {
  // Blocked jobs first, or they would be skipped rather than cancelled.
  const ledger::Contents before = ledger::read_contents();
  std::vector<JobName> names;
  for (const Cancellable& job : jobs) names.push_back(job.name);
  std::stable_partition(names.begin(), names.end(),
                        [&](const JobName& name) { return find_members(before, name).has_only_runner(); });
  for (const JobName& name : names) tell_runner(name, reason);
  for (const JobName& name : names) tell_inner_runners(before, name, reason);

  constexpr sys::Duration kLongestFarewell = 15s;
  for (sys::Time give_up = sys::from_now(kLongestFarewell);; sys::sleep_for(10ms)) {
    const ledger::Contents contents = ledger::read_contents();
    std::vector<Members> members;
    std::optional<std::string> lingering;
    for (const JobName& name : names) {
      members.push_back(find_members(contents, name));
      if (members.back().runner != nullptr && !name.line) lingering = name.id;
    }
    if (const auto targets = list_targets(members, reason); !targets.empty()) {
      launch::cancel_jobs(targets);
      give_up = sys::from_now(kLongestFarewell);
    } else if (!lingering) {
      break;
    } else if (sys::passed(give_up)) {
      throw sys::Error(format("job {} has not ended", *lingering),
                       "its runner is frozen, or cannot write its result");
    }
  }
  // A booking that waits for its GPUs hears no message.
  for (const Cancellable& job : jobs) {
    if (job.is_reservation) reserve::forget_stored_booking(job.name.id);
  }
}

}  // namespace gpuden::backend
