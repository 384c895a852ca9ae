#include "cli/run.hpp"

#include <sys/wait.h>
#include <unistd.h>

#include "cli/allotter.hpp"
#include "cli/output.hpp"
#include "cli/overview.hpp"
#include "launch/command.hpp"
#include "launch/fence.hpp"
#include "launch/front.hpp"
#include "launch/temp_folder.hpp"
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

ledger::Lease wait_for_lease(Situation& situation, const RunOptions& options, Allotter& allotter) {
  const plan::Need& need = allotter.need();
  bool announced = false;
  const auto report = [&](std::size_t place) {
    launch::check_command_exists(options.command[0], situation.environment);
    if (options.quiet || (announced && !is_terminal(STDERR_FILENO))) return;
    say(format("waiting for {}, place {} in the queue", describe_need(need), place));
    if (!std::exchange(announced, true)) say(describe_obstacles(situation, need));
  };
  ledger::Queue queue(allotter.waiting());
  const auto pick = [&](const ledger::Offer& offer) {
    const host::Machine::Busy busy(situation.machine, queue.chore());
    return allotter.pick(offer);
  };
  const auto& wait = options.longest_wait;
  if (auto lease =
          queue.wait({pick, report}, wait ? sys::Deadline(sys::Clock::now() + *wait) : std::nullopt)) {
    return std::move(*lease);
  }
  const std::string when =
      wait > sys::Duration{} ? "within " + config::format_duration(wait.value_or(sys::Duration{})) : "now";
  throw sys::Error(
      format("busy: cannot get {} {}{}", describe_need(need), when,
             queue.place() > 1 ? format(", behind {}", sys::counted(queue.place() - 1, "waiting job")) : ""),
      describe_obstacles(situation, need), sys::Error::Kind::busy);
}

void announce(const launch::Job& job, const host::Host& host) {
  const auto& [gpus, cpus] = job.plan.allotment;
  job.notify(format(
      "job {}: {}{}, {}", job.id, name_gpus(gpus),
      gpus.empty() ? "" : format(" ({})", short_model(host.at(gpus[0]))),
      cpus.empty() ? sys::counted(job.plan.budget.threads, "thread") : "CPUs " + sys::format_ranges(cpus)));
  for (const auto& notice : job.plan.notices) job.notify(notice);
}

}  // namespace

void run_job(Situation& situation, const RunOptions& options, const launch::CallerState& caller) {
  const std::string id = ledger::new_job_id();
  Allotter allotter(
      situation, options.request,
      {.id = id, .program = std::string(sys::base_name(options.command[0])), .note = options.note});
  const launch::TempBase temp = launch::choose_temp_base(situation.environment);
  launch::sweep_temp_folders(temp.path);
  if (allotter.need().gpu_count > 0 && options.request.fence != plan::FenceMode::off)
    launch::load_nvidia_uvm();

  ledger::Lease lease = wait_for_lease(situation, options, allotter);
  launch::Job job{.id = id,
                  .command = options.command,
                  .plan = allotter.take_plan(),
                  .temp_base = temp.path,
                  .time_limit = options.time_limit,
                  .wait_all = options.wait_all,
                  .caller_environment = situation.environment,
                  .caller = caller,
                  .notify = [&](const std::string& line) {
                    if (!options.quiet) say(line);
                  }};
  if (temp.notice) job.plan.notices.push_back(*temp.notice);
  announce(job, situation.host);

  const launch::Outcome outcome = launch::run(job, std::move(lease));
  if (outcome.timed_out && options.time_limit) {
    say(format("job {} was ended at its time limit of {}", id, config::format_duration(*options.time_limit)));
    _exit(kExitTimeLimit);
  }
  if (WIFSIGNALED(outcome.wait_status)) sys::die_of(WTERMSIG(outcome.wait_status));
  _exit(WEXITSTATUS(outcome.wait_status));
}

}  // namespace gpuden::cli
