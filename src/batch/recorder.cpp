#include "batch/recorder.hpp"

#include "batch/attempt.hpp"
#include "config/calendar.hpp"
#include "store/logs.hpp"
#include "sys/error.hpp"
#include "sys/files.hpp"
#include "sys/format.hpp"
#include "sys/process.hpp"
#include "sys/whereabouts.hpp"

namespace gpuden::batch {
namespace {

using store::State;
using store::Status;

std::string describe_end(std::string_view label, const Status& result) {
  std::string line = format("gpuden: {}: job {} ", config::format_time(time(nullptr)), label);
  if (result.state == State::cancelled) return line + "was cancelled " + result.cause;
  if (has_given_way(result)) return line + "has stopped, " + result.cause;
  line += result.state == State::timed_out ? "timed out" : store::name_of(result.state);
  return result.cause.empty() ? line : line + ": " + result.cause;
}

}  // namespace

store::JobFolder Recorder::claim(const store::JobFolder& job, int run, const Status& first) {
  last_ = first;
  job.claim(run, complete(first));
  job_ = job;
  if (run == 1) job_->publish(id_);
  journal_.emplace(job_->journal(run));
  return *job_;
}

void Recorder::keep_logs_in(const std::string& folder) {
  results_.emplace(folder);
  logs_ = folder;
}

void Recorder::keep_logs_in_job(const std::string& folder) {
  sys::make_folder(folder, 0755);
  logs_ = folder;
}

std::vector<int> Recorder::locks() const {
  return results_ ? std::vector{results_->lock()} : std::vector<int>{};
}

std::string Recorder::log_of(const config::ListedCommand& command) const {
  return command.line == 0 && job_ ? job_->log() : store::log_path(logs_, command);
}

sys::Fd Recorder::open_log(const config::ListedCommand& command) const {
  const std::string path = log_of(command);
  if (command.line == 0) return store::open_log(path, 0600);
  sys::Fd log = store::open_log(path, 0644);
  if (!sys::append_line(log.get(), "$ " + command.text)) sys::throw_errno("write " + path);
  return log;
}

void Recorder::end_log(const config::ListedCommand& command, const Status& result,
                       std::string_view more) const {
  // In the foreground, the log of a success ends with its own last line, which scripts may look at.
  if (!job_ && result.state == State::succeeded) return;
  const std::string label = command.line == 0 ? id_ : ledger::SweepPart{id_, command.line}.label();
  // A shorter job has had no sample.
  constexpr double kShortestDescribed = 2;
  if (result.usage && result.usage->seconds >= kShortestDescribed && more.empty()) {
    store::append_to_log(log_of(command),
                         "gpuden: " + store::describe_usage(*result.usage, result.gpus.size()));
    const auto advice = store::advise(*result.usage, result.gpus.size());
    if (advice && result.state == State::succeeded)
      store::append_to_log(log_of(command), "gpuden: " + *advice);
  }
  store::append_to_log(log_of(command), describe_end(label, result).append(more));
}

void Recorder::make_room(std::size_t lines) {
  // A sweep's start, the job's result, and that again after --on-end.
  constexpr std::size_t kLinesOfTheJob = 3;
  if (journal_) journal_->make_room(lines + kLinesOfTheJob);
  if (results_) results_->make_room(lines);
}

Status Recorder::complete(Status job) const {
  job.host = sys::host_name();
  job.boot = sys::boot_id();
  job.network = sys::network_namespace();
  if (!job.started && job.state != State::waiting && last_.started) {
    job.started = last_.started;
    if (job.commit.empty()) store::copy_start(last_, job);
  }
  job.tries = std::max(job.tries, last_.tries);
  job.restarts = std::max(job.restarts, last_.restarts);
  job.comes_back = last_.comes_back;
  job.limit = last_.limit;
  job.is_held = last_.is_held;
  if (!job.queued) job.queued = last_.queued;
  return job;
}

void Recorder::note_change(sys::Deadline ticket, std::optional<sys::Duration> limit, bool is_held) {
  last_.is_held = is_held;
  if (ticket) last_.queued = sys::to_exact_date(*ticket);
  last_.limit = limit;
  note(last_);
}

void Recorder::note(Status status) {
  if (status.line == 0) {
    last_ = complete(std::move(status));
    if (journal_) journal_->add(last_);
    return;
  }
  if (!status.commit.empty()) has_seen_code_ = true;
  const bool starts_sweep = status.state == State::running && !has_job_started();
  if (starts_sweep) note({.state = State::running, .started = status.started});
  if (journal_) journal_->add(status);
  if (results_ && !status.key.empty()) results_->add(std::move(status));
}

void Recorder::flush() const {
  if (journal_) journal_->flush();
}

void Recorder::note_without_runner(Status status) const {
  if (!job_) return;
  try {
    const store::Run run = job_->read_last_run();
    if (status.state == State::running) status.started = sys::seconds_since_1970();
    if (store::is_final(status.state)) {
      store::copy_start(run.status, status);
      status.ended = sys::seconds_since_1970();
      end_log({}, status);
    }
    store::Journal journal(job_->journal(run.number));
    journal.add(complete(std::move(status)));
    journal.flush();
  } catch (const sys::Error&) {
    // The job then shows as lost.
  }
}

}  // namespace gpuden::batch
