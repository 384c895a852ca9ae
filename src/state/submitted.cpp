#include "state/submitted.hpp"

#include <unistd.h>

#include "ledger/find.hpp"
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
  store::Run run;
  while (true) {
    run = job.folder.read_last_run();
    job.run = run.number;
    job.status = run.status;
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
  } else if (run.soundness != store::Soundness::whole) {
    throw sys::Error(store::kDamagedJournal);  // what is gone may have been a success
  } else {
    const char* event = "the host rebooted or its processes were killed";
    if (!job.status.boot.empty())
      event = job.status.boot == sys::boot_id() ? "its processes were killed; the host has not rebooted"
                                                : "the host rebooted";
    job.status.cause = format("it was {} when {}", store::name_of(job.status.state), event);
    job.status.state = State::lost;
  }
}

// Version 1 has no checksum, so a cut between two commands shows only in their number.
void check_commands(const SubmittedJob& sweep) {
  const std::size_t size = sweep.read_commands().size();
  const auto& counts = sweep.status.counts;
  const bool has_all = counts ? size == counts->succeeded + counts->failed + counts->to_go : size > 0;
  if (!has_all) throw sys::Error(config::kDamagedList);
}

// A job that was killed has no time of its end. That was before the next boot, and before it was shown as
// lost.
bool was_submitted_after_end(const SubmittedJob& later, const SubmittedJob& job) {
  const double submitted = static_cast<double>(later.description.submitted) / 1e6;
  if (submitted <= job.status.written) return false;
  if (job.status.ended) return true;
  const auto shown = job.folder.time_of(store::Mark::given_up, job.run);
  const bool is_from_later_boot = later.run == 1 && later.status.boot != job.status.boot;
  return is_from_later_boot || (shown && submitted > *shown);
}

std::vector<SubmittedJob> read_in_order(const store::Store& store, const Strings& ids) {
  std::vector<SubmittedJob> jobs;
  for (const auto& id : ids) {
    SubmittedJob job = read_submitted_job(store, id);
    const bool was_just_removed = !job.is_readable && !store.has(id);
    if (!was_just_removed) jobs.push_back(std::move(job));
  }
  std::ranges::sort(jobs, {},
                    [](const SubmittedJob& job) { return std::tie(job.description.submitted, job.id()); });
  return jobs;
}

}  // namespace

config::CommandList SubmittedJob::read_commands() const {
  if (!is_readable) throw sys::Error(format("cannot read job {}: {}", id(), status.cause));
  if (!description.sweep) throw sys::Error(format("job {} is no sweep, so it has no lines", id()));
  return folder.read_commands(*description.sweep);
}

std::string SubmittedJob::what() const {
  if (!description.sweep) return sys::join(description.command, " ");
  return "each " + std::string(sys::base_name(description.sweep->file.value_or("-")));
}

SubmittedJob read_submitted_job(const store::Store& store, const std::string& id) {
  SubmittedJob job{.folder = store.folder_of(id)};
  try {
    job.description = job.folder.read_description(store::Reading::without_environment);
    if (job.id() != id) throw sys::Error(format("its folder is a copy of job {}'s", job.id()));
    read_run(job);
    if (job.description.sweep && job.is_over()) check_commands(job);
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
    const bool may_come_back =
        would_come_back(job.description, job.status) && !job.folder.has_mark(store::Mark::given_up, job.run);
    if (is_among_last || !job.is_readable || job.status.written >= recently || may_come_back) return false;
    recent.forget(job.id(), job.run);
    return true;
  });
  return jobs;
}

bool would_come_back(const store::Description& job, const store::Status& status) {
  const bool may_start = !status.started || job.sweep || job.extras.resumable;
  return status.state == State::lost && status.comes_back && may_start;
}

sys::Confinement find_own_confinement() {
  pid_t judged = getpid();
  for (const sys::Process& process : sys::ancestors()) {
    if (process.name == "bwrap") break;
    if (ledger::is_keeper(process) && sys::has_our_network(process.pid)) judged = process.pid;
  }
  return sys::find_confinement(judged);
}

std::optional<std::string> name_own_sandbox() {
  const std::string name = find_own_confinement().name;
  return name.empty() ? std::nullopt : std::optional(name);
}

const SubmittedJob* find_replacement(const SubmittedJob& job, const std::vector<SubmittedJob>& all) {
  const store::Description& own = job.description;
  const auto found = std::ranges::find_if(all, [&](const SubmittedJob& other) {
    const store::Description& theirs = other.description;
    const bool is_later = was_submitted_after_end(other, job);
    const bool has_same_name = own.extras.name && own.extras.name == theirs.extras.name;
    const bool has_same_file =
        own.sweep && theirs.sweep && own.sweep->file && own.sweep->file == theirs.sweep->file;
    const bool has_same_command = !own.sweep && own.command == theirs.command && own.input == theirs.input;
    const bool has_other_name = own.extras.name && theirs.extras.name && !has_same_name;
    const bool has_same_work =
        own.folder == theirs.folder && (has_same_file || has_same_command) && !has_other_name;
    return is_later && other.id() != job.id() && (has_same_name || has_same_work);
  });
  return found == all.end() ? nullptr : &*found;
}

// The ledger is a network namespace's, and lasts for one boot. A journal of version 1 may name only the host.
std::optional<std::string> find_other_place(const store::Status& status) {
  const bool is_this_boot = !status.boot.empty() && status.boot == sys::boot_id();
  if (is_this_boot && status.network == sys::network_namespace()) return std::nullopt;
  if (status.host != sys::printable(sys::host_name())) return "on " + status.host;
  if (is_this_boot) return "in another container or sandbox";
  return std::nullopt;
}

}  // namespace gpuden::state
