#include "state/submitted.hpp"

#include <unistd.h>

#include "ledger/runner_names.hpp"
#include "sys/error.hpp"
#include "sys/format.hpp"
#include "sys/process.hpp"
#include "sys/text.hpp"
#include "sys/whereabouts.hpp"

namespace gpuden::state {
namespace {

using store::State;

bool lives(const std::string& id) {
  const ledger::Contact runner = ledger::contact_runner(id);
  return runner.held && runner.owner().uid.value_or(geteuid()) == geteuid();
}

// A runner takes its name before it writes a run's first line, and writes the result before it lets go. So a
// run is lost only if it has no result both before and after the name was found free.
void read_run(SubmittedJob& job) {
  std::optional<int> run_without_runner;
  while (true) {
    store::Run run = job.folder.read_last_run();
    job.run = run.number;
    job.status = std::move(run.status);
    if (job.is_over()) return;
    if (run_without_runner == job.run) break;
    if (lives(job.id())) return;
    run_without_runner = job.run;
  }
  job.status.awaits_on_end = false;
  if (job.is_over()) return;
  job.elsewhere = find_other_place(job.status);
  if (job.elsewhere) {
    job.status.cause = *job.elsewhere + ", as last recorded";
  } else {
    job.status.cause = format("it was {} when the host rebooted or its processes were killed",
                              store::name_of(job.status.state));
    job.status.state = State::lost;
  }
}

std::vector<SubmittedJob> read_in_order(const store::Store& store, const std::vector<std::string>& ids) {
  std::vector<SubmittedJob> jobs;
  for (const auto& id : ids) {
    SubmittedJob job = read_submitted_job(store, id);
    const bool was_just_removed = !job.is_readable && !store.has(id);
    if (!was_just_removed) jobs.push_back(std::move(job));
  }
  std::sort(jobs.begin(), jobs.end(), [](const SubmittedJob& left, const SubmittedJob& right) {
    return std::tie(left.description.submitted, left.id()) <
           std::tie(right.description.submitted, right.id());
  });
  return jobs;
}

}  // namespace

SubmittedJob read_submitted_job(const store::Store& store, const std::string& id) {
  SubmittedJob job{.folder = store.folder_of(id)};
  try {
    job.description = job.folder.read_description(store::Reading::without_environment);
    if (job.id() != id) throw sys::Error(format("its folder is a copy of job {}'s", job.id()));
    read_run(job);
  } catch (const sys::Error& error) {
    job.description.id = id;
    job.status = {.state = State::lost, .cause = error.what()};
    job.is_readable = false;
  }
  return job;
}

std::vector<SubmittedJob> read_submitted_jobs(const store::Store& store) {
  return read_in_order(store, store.ids());
}

std::vector<SubmittedJob> read_recent_jobs(const store::Store& store) {
  constexpr double kThreeDays = 3 * 86400;
  const double recently = sys::seconds_since_1970() - kThreeDays;
  const store::RecentRuns recent = store.recent_runs();
  std::vector<SubmittedJob> jobs = read_in_order(store, recent.ids());
  auto ended = static_cast<std::size_t>(std::ranges::count_if(jobs, &SubmittedJob::is_over));
  std::erase_if(jobs, [&](const SubmittedJob& job) {
    if (!job.is_over()) return false;
    const bool is_among_last = ended-- <= kFewestRecentJobs;
    if (is_among_last || !job.is_readable || job.status.written >= recently) return false;
    recent.forget(job.id(), job.run);
    return true;
  });
  return jobs;
}

// The ledger is a network namespace's, and lasts for one boot. A journal of release 0.3 names only the host.
std::optional<std::string> find_other_place(const store::Status& status) {
  const bool is_this_boot = !status.boot.empty() && status.boot == sys::boot_id();
  if (is_this_boot && status.network == sys::network_namespace()) return std::nullopt;
  if (status.host != sys::printable(sys::host_name())) return "on " + status.host;
  if (is_this_boot) return "in another container or sandbox";
  return std::nullopt;
}

std::vector<std::size_t> SweepProgress::catch_up() {
  std::vector<std::size_t> lines;
  store::read_journal(path_, offset_, [&](store::Status status) {
    lines.push_back(status.line);
    by_line_[lines.back()] = std::move(status);
  });
  return lines;
}

store::Status SweepProgress::status_of(std::size_t line, const store::Status& sweep) const {
  const auto found = by_line_.find(line);
  store::Status status = found == by_line_.end() ? store::Status{.line = line} : found->second;
  if (store::is_final(status.state)) return status;
  if (sweep.state == State::blocked) status.state = State::blocked;
  if (!store::is_final(sweep.state)) return status;
  if (status.state == State::running) {
    status.state = State::lost;
    status.cause = "it was running when its sweep ended";
  } else {
    const bool shares_the_end = sweep.state == State::lost || sweep.state == State::cancelled;
    status.state = shares_the_end ? sweep.state : State::skipped;
    status.cause = "its sweep ended first";
  }
  return status;
}

bool has_failed(const store::Status& command) {
  return store::is_final(command.state) && command.state != State::succeeded && command.tries > 0;
}

void count_command(const store::Status& command, ledger::SweepCounts& counts) {
  if (command.state == State::succeeded) {
    ++counts.succeeded;
  } else if (command.state == State::running) {
    ++counts.running;
  } else if (has_failed(command)) {
    ++counts.failed;
  } else {
    ++counts.to_go;
  }
}

ledger::SweepCounts count_commands(const SubmittedJob& sweep) {
  if (sweep.status.counts) return *sweep.status.counts;
  const SweepProgress progress(sweep.folder);
  ledger::SweepCounts counts;
  sweep.folder.read_commands().for_each([&](const config::ListedCommand& command) {
    count_command(progress.status_of(command.line, sweep.status), counts);
  });
  return counts;
}

config::ListedCommand find_command(const SubmittedJob& sweep, std::size_t line) {
  if (!sweep.description.sweep)
    throw sys::Error(format("job {} is no sweep, so it has no line {}", sweep.id(), line));
  const config::CommandList list = sweep.folder.read_commands();
  std::size_t position = 0;
  while (auto command = list.read(position)) {
    if (command->line == line) return std::move(*command);
  }
  throw sys::Error(format("sweep {} has no command on line {}", sweep.id(), line),
                   format("`gpuden jobs {}` lists them", sweep.id()));
}

}  // namespace gpuden::state
