#include "state/job_list.hpp"

#include <span>

#include "state/status_reading.hpp"
#include "state/sweep_progress.hpp"
#include "store/logs.hpp"
#include "sys/error.hpp"
#include "sys/text.hpp"

namespace gpuden::state {
namespace {

JobRow row_of(const SubmittedJob& job) {
  const store::Description& description = job.description;
  return {.id = job.id(),
          .name = description.extras.name,
          .command = job.what(),
          .host = job.status.host,
          .submitted = static_cast<double>(description.submitted) / 1e6,
          .status = job.status,
          .log = job.folder.log(),
          .folder = description.folder};
}

// It counts the commands for the sweep's own row, which is the last of `rows`.
void add_commands(const WantedRows& wanted, const store::SweepSource& source, std::vector<JobRow>& rows) {
  const SubmittedJob& sweep = wanted.job;
  if (!wanted.opens_sweep && sweep.status.counts) return;
  const SweepProgress progress(
      sweep, wanted.opens_sweep ? SweepProgress::Detail::whole : SweepProgress::Detail::for_deciding);
  if (!sweep.status.counts) rows.back().status.counts = progress.count();
  progress.describe_code(rows.back().status);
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
                    .folder = sweep.description.folder,
                    .sweep = sweep.id()});
  });
}

// The rows are a job's own and its commands'.
void show_hold(std::span<JobRow> rows) {
  for (JobRow& row : rows) {
    store::Status& status = row.status;
    const bool is_at_work =
        status.state == store::State::running && (!status.counts || status.counts->running > 0);
    if (is_at_work && status.counts) status.cause = "the rest is held";
    if (!is_at_work && !store::is_final(status.state)) status.state = store::State::held;
  }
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
    const std::size_t first_row = list.rows.size();
    list.rows.push_back(row_of(each.job));
    const store::Status& own = each.job.status;
    const bool was_killed = own.state == store::State::lost && !own.ended && own.boot == sys::boot_id();
    if (was_killed) each.job.folder.mark(store::Mark::given_up, each.job.run);
    const auto& source = each.job.description.sweep;
    try {
      if (source && each.job.is_readable) add_commands(each, *source, list.rows);
    } catch (const sys::Error& error) {
      store::Status& status = list.rows.back().status;
      if (each.job.is_over()) status = {store::State::lost};
      status.cause = error.what();
    }
    if (own.is_held) show_hold(std::span(list.rows).subspan(first_row));
  }
  add_prospects(list);
  return list;
}

void keep_failures(JobList& list) {
  std::erase_if(list.rows, [](const JobRow& row) {
    const store::State state = row.status.state;
    return !store::is_final(state) || state == store::State::succeeded || state == store::State::cancelled;
  });
  std::set<std::string> sweeps;
  for (const JobRow& row : list.rows) sweeps.insert(row.sweep.value_or(""));
  std::erase_if(list.rows, [&](const JobRow& row) { return sweeps.contains(row.id); });
}

}  // namespace gpuden::state
