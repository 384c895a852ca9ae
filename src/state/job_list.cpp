#include "state/job_list.hpp"

#include "state/status_reading.hpp"
#include "state/sweep_progress.hpp"
#include "store/logs.hpp"
#include "sys/error.hpp"
#include "sys/text.hpp"

namespace gpuden::state {
namespace {

JobRow row_of(const SubmittedJob& job) {
  const store::Description& description = job.description;
  JobRow row{.id = job.id(),
             .name = description.extras.name,
             .command = sys::join(description.command, " "),
             .host = job.status.host,
             .submitted = static_cast<double>(description.submitted) / 1e6,
             .status = job.status,
             .log = job.folder.log()};
  if (description.sweep)
    row.command = "each " + std::string(sys::base_name(description.sweep->file.value_or("-")));
  return row;
}

// It counts the commands for the sweep's own row, which is the last of `rows`.
void add_commands(const WantedRows& wanted, const store::SweepSource& source, std::vector<JobRow>& rows) {
  const SubmittedJob& sweep = wanted.job;
  if (!wanted.opens_sweep && sweep.status.counts) return;
  const SweepProgress progress(sweep);
  if (!sweep.status.counts) rows.back().status.counts = progress.count();
  if (!wanted.opens_sweep) return;

  const double submitted = rows.back().submitted;
  if (wanted.line) rows.pop_back();
  progress.commands().for_each([&](const config::ListedCommand& command) {
    if (wanted.line.value_or(command.line) != command.line) return;
    rows.push_back({.id = ledger::SweepPart{sweep.id(), command.line}.label(),
                    .command = command.text,
                    .host = sweep.status.host,
                    .submitted = submitted,
                    .status = progress.status_of(command.line),
                    .log = store::log_path(sweep.folder.logs(source), command),
                    .sweep = sweep.id()});
  });
}

void add_prospects(JobList& list) {
  const auto waits = [](const JobRow& row) { return row.status.state == store::State::waiting; };
  if (std::ranges::none_of(list.rows, waits)) return;
  host::LiveMachine machine;
  const HostStatus& host = list.host.emplace(read_host_status(observe_host(machine)));
  std::map<std::string, const JobStatus*> live;
  for (const JobStatus& job : host.jobs) {
    live[job.label()] = &job;
    if (job.line) live[job.sweep] = &job;
  }
  for (JobRow& row : list.rows) {
    const auto found = live.find(row.id);
    if (!waits(row) || found == live.end()) continue;
    if (found->second->is_running()) {
      // Its runner has not written that yet, or has been killed.
      row.status.state = store::State::running;
    } else {
      row.waiter = *found->second;
    }
  }
}

}  // namespace

JobList list_jobs(const std::vector<WantedRows>& wanted) {
  JobList list;
  for (const WantedRows& each : wanted) {
    list.rows.push_back(row_of(each.job));
    const auto& source = each.job.description.sweep;
    if (!source || !each.job.is_readable) continue;
    try {
      add_commands(each, *source, list.rows);
    } catch (const sys::Error& error) {
      store::Status& status = list.rows.back().status;
      if (each.job.is_over()) status = {store::State::lost};
      status.cause = error.what();
    }
  }
  add_prospects(list);
  return list;
}

}  // namespace gpuden::state
